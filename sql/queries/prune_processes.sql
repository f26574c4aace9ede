-- Deletes the processes that have neither a recent heartbeat nor a session, or whose loop has
-- not run for too long. Only a process that has been healthy for a while may judge, so that an
-- outage, after which everyone is late, condemns nobody. Skips locked rows.
DELETE FROM aioqueue.processes WHERE id = ANY (ARRAY(
    SELECT other.id FROM aioqueue.processes AS other, aioqueue.processes AS judge
    WHERE judge.id = $1 AND other.id <> $1
      AND judge.healthy_since < now() - other.prune_after
      AND judge.last_heartbeat_at > now() - judge.prune_after / 2
      AND CASE
          WHEN other.last_progress_at < now() - other.stall_timeout THEN true
          WHEN other.last_heartbeat_at < now() - other.prune_after THEN pg_try_advisory_xact_lock(
              hashtextextended('aioqueue.processes', other.id))
      END
    FOR UPDATE OF other SKIP LOCKED))
RETURNING id, hostname, pid
