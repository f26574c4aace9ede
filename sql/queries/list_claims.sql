-- A process's claims, also of jobs that have been deleted. Takes no lock.
SELECT process_id, claim, job_id, coalesce(task, '') AS task, coalesce(queue, '') AS queue,
       coalesce(attempts_used, 0) + 1 AS attempt, errors_by_rule, metadata, crashes
FROM aioqueue.claimed_executions CROSS JOIN unnest(ids) AS job_id
LEFT JOIN LATERAL (SELECT * FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job ON true
WHERE process_id = $1
