SELECT job.* FROM unnest($1::text::bigint[]) AS wanted (id),
LATERAL (SELECT * FROM aioqueue.job_states WHERE id = wanted.id LIMIT 1) AS job
