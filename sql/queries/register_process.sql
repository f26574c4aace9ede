WITH process AS (
    INSERT INTO aioqueue.processes (
        prune_after, stall_timeout, pid, concurrency, hostname, instance, roles, queues, schedules,
        schema_version, tasks)
    VALUES (make_interval(secs => $1), make_interval(secs => $2), $3, $4, $5, $6, $7, $8, $9, $10, '{}')
    RETURNING id
), retention AS (
    -- After a restore or a failover, the id may have been given out again.
    INSERT INTO aioqueue.retentions (process_id, keep) SELECT id, make_interval(secs => $11) FROM process
    ON CONFLICT (process_id) DO UPDATE SET keep = excluded.keep, ended_at = NULL
)
SELECT id, aioqueue.declare_tasks(id, $12, $13, $14::text::json) FROM process
