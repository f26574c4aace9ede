-- Those of the jobs that have ended, or (with no task) do not exist.
SELECT wanted.id, job.task, ending.state, ending.result::text, ending.result_error,
       (job.errors -> -1)::text AS error
FROM unnest($1::text::bigint[]) AS wanted (id)
LEFT JOIN LATERAL (SELECT * FROM aioqueue.jobs WHERE id = wanted.id LIMIT 1) AS job ON true
LEFT JOIN aioqueue.ending_of(wanted.id) AS ending ON true
WHERE job.id IS NULL OR ending.state IS NOT NULL
