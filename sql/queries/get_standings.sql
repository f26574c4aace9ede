-- What tells a watcher that a job has changed, without its arguments, errors and result.
SELECT wanted.id, job.state, job.attempts, job.progress
FROM unnest($1::text::bigint[]) AS wanted (id),
LATERAL (SELECT state, attempts, progress FROM aioqueue.job_states WHERE id = wanted.id LIMIT 1) AS job
