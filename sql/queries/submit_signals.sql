SELECT aioqueue.deliver_at_once($6) FROM aioqueue.submit_signals($1, $2, $3, $4, $5)
