-- Locks the process's own row. A gap in its heartbeats, for whatever reason, starts its run of
-- good health anew. On a direct connection ($3) it also takes the lock of show_presence, since
-- the listening session is ended if a blocked process leaves its notifications unread.
UPDATE aioqueue.processes
SET last_heartbeat_at = now(), last_progress_at = now() - make_interval(secs => $2),
    healthy_since = CASE WHEN now() - last_heartbeat_at > prune_after / 2 THEN now()
                         ELSE greatest(healthy_since, pg_postmaster_start_time()) END
-- After a restore or a failover, the id may have been given out again.
WHERE id = $1 AND instance = $4
RETURNING id,
    CASE WHEN $3 THEN pg_try_advisory_lock_shared(hashtextextended('aioqueue.processes', id)) END
