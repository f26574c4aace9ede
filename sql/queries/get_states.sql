SELECT wanted.id, job.state FROM unnest($1::text::bigint[]) AS wanted (id),
LATERAL (SELECT state FROM aioqueue.job_states WHERE id = wanted.id LIMIT 1) AS job
