-- Whether a draining process has anything left to do or to wait for. $5 says whether it dispatches,
-- and $6 whether it also sees rates and chunks through their waits.
-- One snapshot, so a job that is moving between tables is not missed.
WITH moving (key) AS NOT MATERIALIZED (
    -- The keys of which a slot will come free by itself.
    SELECT unnest((SELECT ARRAY[gate_key, next_gate_key] FROM aioqueue.jobs WHERE id = job_id))
    FROM aioqueue.claimed_executions, unnest(ids) AS job_id WHERE linked
    UNION ALL
    SELECT key FROM aioqueue.semaphores
    WHERE $6 AND gate = ANY (ARRAY(SELECT name FROM aioqueue.gates WHERE period IS NOT NULL))
      AND (paused_until IS NOT NULL OR aioqueue.is_cooling(key, taken))
    UNION ALL
    SELECT unnest(keys) FROM aioqueue.pending_admissions WHERE $5
    UNION ALL
    -- An empty cool-down stands for a top-up that is on its way.
    SELECT unnest(keys) FROM aioqueue.gates, LATERAL (
        SELECT keys FROM aioqueue.cooldowns
        WHERE gate = name AND started_at < now() - period + interval '1 second' AND starts[1] = 0 OFFSET 0
    ) AS reminder WHERE $5
    UNION ALL
    SELECT key FROM aioqueue.chunk_visits WHERE $6
), waiting AS NOT MATERIALIZED (
    SELECT queue FROM aioqueue.ready_executions WHERE task = ANY ($4)
    UNION ALL
    SELECT queue FROM aioqueue.scheduled_executions WHERE $5 AND scheduled_at <= now()
    UNION ALL
    -- The suspects of a crash, which wait for each other.
    SELECT queue FROM aioqueue.scheduled_executions
    WHERE $5 AND scheduled_at <= now() + interval '1 second' AND gates_passed = 2
    UNION ALL
    SELECT queue FROM aioqueue.blocked_executions WHERE key = ANY (ARRAY(TABLE moving)) AND task = ANY ($4)
    UNION ALL
    -- Last, as it costs the most: the keys whose holders wait for one of those at a second gate.
    SELECT queue FROM aioqueue.blocked_executions WHERE task = ANY ($4) AND key = ANY (ARRAY(
        SELECT (SELECT gate_key FROM aioqueue.jobs WHERE id = job_id)
        FROM aioqueue.blocked_executions WHERE key = ANY (ARRAY(TABLE moving)) AND gates_passed > 0))
)
SELECT EXISTS (SELECT FROM aioqueue.claimed_executions WHERE process_id = $1)
    OR $5 AND EXISTS (SELECT FROM aioqueue.gates WHERE revisited_key IS NOT NULL)
    OR $5 AND EXISTS (SELECT FROM aioqueue.outdated_gates())
    OR $5 AND EXISTS (SELECT FROM aioqueue.deleted_jobs)
    OR $5 AND EXISTS (SELECT FROM aioqueue.next_resumption() WHERE due_at <= now())
    -- A prerequisite that ended just as a job came to depend on it is looked at again a second later.
    OR $5 AND EXISTS (
        SELECT FROM aioqueue.notices, unnest(ids) AS id WHERE subject = 'prerequisite' AND aioqueue.has_ended(id)
           AND EXISTS (SELECT FROM aioqueue.dependencies WHERE prerequisite_id = id AND ending IS NULL))
    OR $5 AND EXISTS (SELECT FROM aioqueue.first_pending_ending('cancelled'))
    OR $5 AND EXISTS (SELECT FROM aioqueue.first_pending_ending('discarded') WHERE due_at <= now())
    OR EXISTS (
        SELECT FROM unnest($2::text[], $3::text[]) AS served (first_queue, last_queue), LATERAL (
            SELECT FROM waiting
            WHERE queue BETWEEN first_queue AND last_queue
              AND queue NOT IN (SELECT queue FROM aioqueue.pauses)
            LIMIT 1
        ) AS job)
