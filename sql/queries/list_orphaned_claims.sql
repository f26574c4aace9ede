-- Also of jobs that have been deleted. Takes no lock: settling checks each claim again.
SELECT process_id, claim, job_id, coalesce(task, '') AS task, coalesce(queue, '') AS queue,
       coalesce(attempts_used, 0) + 1 AS attempt, errors_by_rule, metadata, crashes
FROM (
    SELECT process_id, claim, unnest(ids) AS job_id FROM aioqueue.claimed_executions
    WHERE process_id <> ALL (ARRAY(SELECT id FROM aioqueue.processes)) LIMIT $1
) AS claimed
LEFT JOIN LATERAL (SELECT * FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job ON true
