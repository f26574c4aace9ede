-- Counts each queue's jobs on the given pages of each table. The subqueries hide from the planner
-- how many pages there are: it overrates their cost, and would compile the query.
WITH sampled (state, first_row, last_row) AS NOT MATERIALIZED (
    SELECT state, format('(%s,0)', page)::tid, format('(%s,65535)', page)::tid
    FROM unnest((SELECT $1::text[]), (SELECT $2::text::bigint[])) AS given (state, page)
)
SELECT state, queue, sum(size)::bigint AS jobs, clock_timestamp() - min(ready_at) AS age
FROM sampled, LATERAL (
    SELECT queue, ready_at, last_id - first_id + 1 AS size FROM aioqueue.ready_executions
    WHERE state = 'ready' AND ctid BETWEEN first_row AND last_row
    UNION ALL
    SELECT queue, NULL, 1 FROM aioqueue.scheduled_executions
    WHERE state = 'scheduled' AND ctid BETWEEN first_row AND last_row
    UNION ALL
    SELECT queue, NULL, 1 FROM aioqueue.blocked_executions
    WHERE state = 'blocked' AND ctid BETWEEN first_row AND last_row
    UNION ALL
    SELECT queue, NULL, 1 FROM aioqueue.suspended_executions
    WHERE state = 'suspended' AND ctid BETWEEN first_row AND last_row
    UNION ALL
    SELECT queue, NULL, 1 FROM aioqueue.failed_executions
    WHERE state = 'failed' AND ctid BETWEEN first_row AND last_row
) AS job
GROUP BY state, queue
