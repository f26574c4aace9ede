-- Takes no lock: settling checks each claim again.
SELECT claimed.process_id, claimed.claim, claimed.job_id, job.task, job.queue,
       job.attempts_used + 1 AS attempt
FROM (
    SELECT * FROM aioqueue.claimed_executions
    WHERE process_id <> ALL (ARRAY(SELECT id FROM aioqueue.processes)) LIMIT $1
) AS claimed,
LATERAL (SELECT * FROM aioqueue.jobs WHERE id = claimed.job_id LIMIT 1) AS job
