SELECT job_id, arguments::text, context::text FROM aioqueue.find_values($1::text::bigint[], $2::text[], $3)
