SELECT to_json(job_ids)::text, last_seen FROM aioqueue.newest_jobs($1, $2, $3, $4, $5, $6, tstzrange($7, $8))
