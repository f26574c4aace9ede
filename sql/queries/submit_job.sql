SELECT aioqueue.submit_job($1, $2, $3, $4, $5, $6)
