SELECT id, hostname, pid, roles, queues, concurrency, coalesce(claims.jobs, 0) AS running,
       started_at, last_heartbeat_at,
       greatest(now() - last_heartbeat_at, silent_for) > prune_after AS overdue
FROM aioqueue.processes
LEFT JOIN (
    SELECT process_id, sum(cardinality(ids)) AS jobs
    FROM aioqueue.claimed_executions GROUP BY process_id
) AS claims ON process_id = id
ORDER BY id
