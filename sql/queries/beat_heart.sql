-- Locks the process's own row. A gap in its heartbeats, a restart of the server or a step of the
-- clock starts its run of good health anew. On a direct connection ($3) it also takes the lock of
-- show_presence, since the listening session is ended if a blocked process leaves its
-- notifications unread.
UPDATE aioqueue.processes
SET last_heartbeat_at = now(), last_progress_at = now() - make_interval(secs => $2),
    (healthy_since, was_healthy_until) = (
        SELECT CASE WHEN is_broken THEN now() ELSE healthy_since END,
               CASE WHEN is_broken THEN last_heartbeat_at ELSE was_healthy_until END
        FROM (SELECT last_heartbeat_at NOT BETWEEN now() - prune_after / 2 AND clock_timestamp()
                  OR pg_postmaster_start_time() BETWEEN last_heartbeat_at AND now()) AS run (is_broken)),
    silent_for = '0', silence_counted_at = NULL,
    is_stopping = $5, overdue_jobs = $6::text::bigint[]
-- After a restore or a failover, the id may have been given out again.
WHERE id = $1 AND instance = $4
RETURNING id,
    CASE WHEN $3 THEN pg_try_advisory_lock_shared(hashtextextended('aioqueue.processes', id)) END
