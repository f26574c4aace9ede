-- Counts the first $1 rows of each state by queue. Goes through indexes, since a table that has
-- emptied keeps its pages.
SELECT 'ready' AS state, queue, sum(last_id - first_id + 1)::bigint AS jobs,
       clock_timestamp() - min(ready_at) AS age, count(*) AS rows
FROM (
    SELECT * FROM aioqueue.ready_executions WHERE last_id > 0 ORDER BY priority, last_id LIMIT $1
) AS front GROUP BY queue
UNION ALL
SELECT 'scheduled', queue, count(*), NULL, count(*) FROM (
    SELECT queue FROM aioqueue.scheduled_executions ORDER BY job_id DESC LIMIT $1
) AS front GROUP BY queue
UNION ALL
SELECT 'blocked', queue, count(*), NULL, count(*) FROM (
    SELECT queue FROM aioqueue.blocked_executions ORDER BY job_id DESC LIMIT $1
) AS front GROUP BY queue
UNION ALL
SELECT 'suspended', queue, count(*), NULL, count(*) FROM (
    SELECT queue FROM aioqueue.suspended_executions ORDER BY job_id DESC LIMIT $1
) AS front GROUP BY queue
UNION ALL
SELECT 'failed', queue, count(*), NULL, count(*) FROM (
    SELECT queue FROM aioqueue.failed_executions ORDER BY job_id DESC LIMIT $1
) AS front GROUP BY queue
UNION ALL
-- Never more than the workers have slots.
SELECT 'claimed', queue, count(*), NULL, count(*) FROM aioqueue.claimed_executions, unnest(ids) AS job_id,
LATERAL (SELECT queue FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job GROUP BY queue
UNION ALL
SELECT 'paused', queue, 0, NULL, 0 FROM aioqueue.pauses
