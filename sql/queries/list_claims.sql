-- A process's claims. Takes no lock.
SELECT claimed.process_id, claimed.claim, claimed.job_id, job.task, job.queue,
       job.attempts_used + 1 AS attempt
FROM aioqueue.claimed_executions AS claimed,
LATERAL (SELECT * FROM aioqueue.jobs WHERE id = claimed.job_id LIMIT 1) AS job
WHERE process_id = $1
