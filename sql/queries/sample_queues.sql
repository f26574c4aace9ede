-- Estimates each queue's jobs from a percentage of each table's pages. The fixed seed keeps the
-- figures still while the jobs are.
SELECT 'ready' AS state, queue, (count(*) * 100 / $1::real)::bigint AS jobs,
       clock_timestamp() - min(ready_at) AS age
FROM aioqueue.ready_executions TABLESAMPLE SYSTEM ($1) REPEATABLE (0) GROUP BY queue
UNION ALL
SELECT 'scheduled', queue, (count(*) * 100 / $2::real)::bigint, NULL
FROM aioqueue.scheduled_executions TABLESAMPLE SYSTEM ($2) REPEATABLE (0) GROUP BY queue
UNION ALL
SELECT 'blocked', queue, (count(*) * 100 / $3::real)::bigint, NULL
FROM aioqueue.blocked_executions TABLESAMPLE SYSTEM ($3) REPEATABLE (0) GROUP BY queue
UNION ALL
SELECT 'failed', queue, (count(*) * 100 / $4::real)::bigint, NULL
FROM aioqueue.failed_executions TABLESAMPLE SYSTEM ($4) REPEATABLE (0) GROUP BY queue
