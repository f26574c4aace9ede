-- Those of the jobs that have ended, or (with no task) do not exist.
SELECT wanted.id, job.task, coalesce(finished.state, failed.state) AS state,
       finished.result::text, finished.result_error, (job.errors -> -1)::text AS error
FROM unnest($1::text::bigint[]) AS wanted (id)
LEFT JOIN LATERAL (SELECT * FROM aioqueue.jobs WHERE id = wanted.id LIMIT 1) AS job ON true
LEFT JOIN LATERAL (
    SELECT * FROM aioqueue.finished_executions WHERE job_id = wanted.id LIMIT 1
) AS finished ON true
LEFT JOIN LATERAL (
    SELECT 'failed' AS state FROM aioqueue.failed_executions WHERE job_id = wanted.id LIMIT 1
) AS failed ON true
WHERE job.id IS NULL OR finished.state IS NOT NULL OR failed.state IS NOT NULL
