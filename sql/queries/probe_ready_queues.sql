-- Hops from queue to queue, and counts the jobs of up to $1 runs in each.
WITH RECURSIVE queues (name) AS (
    (SELECT queue FROM aioqueue.ready_executions ORDER BY queue LIMIT 1)
    UNION ALL
    SELECT (SELECT queue FROM aioqueue.ready_executions WHERE queue > name ORDER BY queue LIMIT 1)
    FROM queues WHERE name IS NOT NULL
)
SELECT 'ready' AS state, name AS queue, sum(last_id - first_id + 1)::bigint AS jobs,
       clock_timestamp() - min(ready_at) AS age
FROM queues, LATERAL (
    SELECT * FROM aioqueue.ready_executions WHERE queue = name
    ORDER BY priority, turn, last_id LIMIT $1
) AS front
GROUP BY name
