-- Locks the process's own row. A gap in its heartbeats, for whatever reason, starts its run of
-- good health anew.
UPDATE aioqueue.processes
SET last_heartbeat_at = now(), last_progress_at = now() - make_interval(secs => $2),
    healthy_since = CASE WHEN now() - last_heartbeat_at > prune_after / 2 THEN now()
                         ELSE greatest(healthy_since, pg_postmaster_start_time()) END
WHERE id = $1
RETURNING id
