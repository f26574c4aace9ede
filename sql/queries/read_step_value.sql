SELECT value::text FROM aioqueue.steps WHERE (job_id, name) = ($1, $2)
