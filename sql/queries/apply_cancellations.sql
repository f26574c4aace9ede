SELECT aioqueue.apply_cancellations($1)
