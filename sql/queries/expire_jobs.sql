SELECT aioqueue.expire_jobs($1)
