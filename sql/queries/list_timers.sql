-- Each time at which a dispatcher will have something to do, soonest first. Its kind is
--   delay    if a job of one of the tasks $1 is scheduled for then, or sleeps until then,
--   gate     if such a job waits for that rate or chunk,
--   deadline otherwise: a wait's timeout, an expiry, or a time that none of those jobs is waiting for.
WITH held_up AS (
    SELECT DISTINCT key FROM aioqueue.blocked_executions WHERE task = ANY ($1)
), timer (due_at, kind, is_wanted) AS (
    SELECT waiting.scheduled_at, 'delay', task = ANY ($1)
    FROM aioqueue.scheduled_executions AS waiting JOIN aioqueue.jobs ON id = job_id
    UNION ALL
    SELECT step.due_at, 'delay', kind = 'sleep' AND task = ANY ($1)
    FROM aioqueue.suspended_executions AS waiting JOIN aioqueue.jobs ON id = job_id
    JOIN aioqueue.steps AS step ON step.job_id = id AND name = ANY (steps)
    UNION ALL
    SELECT due_at, NULL, false FROM aioqueue.pending_endings WHERE ending = 'discarded'
    UNION ALL
    SELECT due_at, 'gate', key IN (TABLE held_up) FROM aioqueue.chunk_visits
    UNION ALL
    SELECT paused_until, 'gate', key IN (TABLE held_up) FROM aioqueue.semaphores
    UNION ALL
    -- A start is rounded up by as much as this, which must not add up over the periods of a test.
    SELECT started_at + period - least(period, '50 ms'), 'gate', keys && ARRAY(TABLE held_up)
    FROM aioqueue.cooldowns JOIN aioqueue.gates ON name = gate
)
SELECT DISTINCT due_at, CASE WHEN is_wanted THEN kind ELSE 'deadline' END AS kind, now()
FROM timer WHERE due_at IS NOT NULL ORDER BY due_at
