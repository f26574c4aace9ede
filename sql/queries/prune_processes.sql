-- Deletes the processes that have neither a recent heartbeat nor a session, or whose loop has
-- not run for too long. Skips locked rows. Returns those, and the late ones whose time is not up yet.
--
-- Silence is added up from the stretches in which the judge ($1) was healthy itself. So an outage
-- or a step of the clock condemns nobody, and does not undo what was counted before it.
WITH late AS MATERIALIZED (
    SELECT other.id, other.prune_after, silence.total AS silent_for,
           other.last_heartbeat_at - other.last_progress_at + silence.total > other.stall_timeout
               AND judge.healthy_since < now() - other.prune_after AS has_stalled
    FROM aioqueue.processes AS other, aioqueue.processes AS judge, LATERAL (
        SELECT other.silent_for + greatest('0', now() - greatest(
            coalesce(other.silence_counted_at, other.last_heartbeat_at), judge.healthy_since))
            -- What had passed before an outage, but was too little to have been counted then.
            + CASE WHEN other.silence_counted_at IS NULL
                    AND judge.was_healthy_until BETWEEN other.last_heartbeat_at AND judge.healthy_since
                   THEN least(judge.was_healthy_until - other.last_heartbeat_at, other.prune_after / 3)
                   ELSE '0' END
    ) AS silence (total)
    WHERE judge.id = $1 AND other.id <> $1
      AND judge.last_heartbeat_at BETWEEN now() - judge.prune_after / 2 AND clock_timestamp()
      AND other.last_progress_at NOT BETWEEN now() - other.prune_after / 3 AND clock_timestamp()
    FOR UPDATE OF other SKIP LOCKED
), pruned AS (
    DELETE FROM aioqueue.processes AS process USING late
    WHERE process.id = late.id AND CASE
        WHEN has_stalled THEN true
        WHEN late.silent_for > late.prune_after THEN pg_try_advisory_xact_lock(
            hashtextextended('aioqueue.processes', late.id))
    END
    RETURNING process.id, hostname, pid, is_stopping AND NOT has_stalled AS was_stopping, overdue_jobs
), counted AS (
    UPDATE aioqueue.processes AS process SET silent_for = late.silent_for, silence_counted_at = now()
    FROM late WHERE process.id = late.id AND late.id NOT IN (SELECT id FROM pruned)
), remembered AS (
    INSERT INTO aioqueue.stopped_processes
    SELECT id, overdue_jobs FROM pruned WHERE was_stopping ON CONFLICT DO NOTHING
), forgotten AS (
    DELETE FROM aioqueue.stopped_processes WHERE id = ANY (ARRAY(
        SELECT id FROM aioqueue.stopped_processes AS stopped
        WHERE NOT EXISTS (SELECT FROM aioqueue.claimed_executions WHERE process_id = stopped.id)
        FOR UPDATE SKIP LOCKED))
)
SELECT id, hostname, pid, true AS is_pruned FROM pruned
UNION ALL
SELECT id, NULL, NULL, false FROM late WHERE silent_for <= prune_after AND NOT has_stalled
