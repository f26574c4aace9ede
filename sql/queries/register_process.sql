INSERT INTO aioqueue.processes (
    prune_after, stall_timeout, pid, concurrency, hostname, instance, roles, queues, schedules, tasks,
    schema_version)
VALUES (make_interval(secs => $1), make_interval(secs => $2), $3, $4, $5, $6, $7, $8, $9, $10, $11)
RETURNING id
