-- Exact counts, so it reads every unfinished job's row.
WITH counted (queue, state, jobs, oldest) AS (
    SELECT queue, 'ready', sum(last_id - first_id + 1), min(ready_at)
    FROM aioqueue.ready_executions GROUP BY queue
    UNION ALL
    SELECT queue, 'scheduled', count(*), NULL FROM aioqueue.scheduled_executions GROUP BY queue
    UNION ALL
    SELECT queue, 'blocked', count(*), NULL FROM aioqueue.blocked_executions GROUP BY queue
    UNION ALL
    SELECT queue, 'suspended', count(*), NULL FROM aioqueue.suspended_executions GROUP BY queue
    UNION ALL
    SELECT (SELECT queue FROM aioqueue.jobs WHERE id = job_id), 'claimed', 1, NULL
    FROM aioqueue.claimed_executions, unnest(ids) AS job_id
    UNION ALL
    SELECT queue, 'failed', count(*), NULL FROM aioqueue.failed_executions GROUP BY queue
    UNION ALL
    SELECT queue, 'paused', 0, NULL FROM aioqueue.pauses
)
SELECT queue AS name,
       coalesce(sum(jobs) FILTER (WHERE state = 'scheduled'), 0)::bigint AS scheduled,
       coalesce(sum(jobs) FILTER (WHERE state = 'blocked'), 0)::bigint AS blocked,
       coalesce(sum(jobs) FILTER (WHERE state = 'suspended'), 0)::bigint AS suspended,
       coalesce(sum(jobs) FILTER (WHERE state = 'ready'), 0)::bigint AS ready,
       coalesce(sum(jobs) FILTER (WHERE state = 'claimed'), 0)::bigint AS claimed,
       coalesce(sum(jobs) FILTER (WHERE state = 'failed'), 0)::bigint AS failed,
       clock_timestamp() - min(oldest) AS oldest_ready_age, bool_or(state = 'paused') AS paused
FROM counted WHERE queue IS NOT NULL GROUP BY queue ORDER BY queue
