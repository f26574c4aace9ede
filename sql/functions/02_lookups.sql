-- The shared rows that hold one job. The SQL functions are inlined into the statements that call them.

CREATE OR REPLACE FUNCTION aioqueue.run_of(job_id bigint, job_priority integer)
RETURNS TABLE (row_id tid, first_id bigint, last_id bigint) LANGUAGE sql STABLE AS $$
    SELECT * FROM (
        SELECT ctid, first_id, last_id FROM aioqueue.ready_executions
        WHERE priority = job_priority AND last_id > 0
          AND last_id BETWEEN job_id AND aioqueue.block_end(job_id)
        ORDER BY last_id LIMIT 1
    ) AS run
    WHERE run.first_id <= job_id
$$;

CREATE OR REPLACE FUNCTION aioqueue.claim_of(job_id bigint)
RETURNS TABLE (row_id tid, process_id bigint, claim bigint, is_cancelling boolean)
LANGUAGE sql STABLE AS $$
    SELECT ctid, process_id, claim, coalesce(job_id = ANY (cancelling), false)
    FROM aioqueue.claimed_executions
    WHERE block = aioqueue.block_of(job_id) AND job_id = ANY (ids) LIMIT 1
$$;

-- The state of a job that has failed or is over.
CREATE OR REPLACE FUNCTION aioqueue.ending_of(id bigint)
RETURNS TABLE (state text, result json, result_error text) LANGUAGE sql STABLE AS $$
    SELECT state, result, result_error FROM aioqueue.finished_executions WHERE job_id = id
    UNION ALL
    SELECT 'failed', NULL, NULL FROM aioqueue.failed_executions WHERE job_id = id
    UNION ALL
    SELECT 'finished', NULL, NULL FROM aioqueue.finished_groups
    WHERE block = aioqueue.block_of(id) AND id = ANY (ids)
    LIMIT 1
$$;

-- Those of the jobs that have ended, or (with no task) do not exist. As a plain query it would be planned
-- at each call, which takes several times as long as running it.
CREATE OR REPLACE FUNCTION aioqueue.endings_of(job_ids bigint[])
RETURNS TABLE (id bigint, task text, state text, result text, result_error text, error text) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT wanted, task, state, result::text, result_error, (errors -> -1)::text
    FROM unnest(job_ids) AS wanted
    LEFT JOIN LATERAL (SELECT task, errors FROM aioqueue.jobs WHERE id = wanted LIMIT 1) AS job ON true
    LEFT JOIN aioqueue.ending_of(wanted) ON true
    WHERE task IS NULL OR state IS NOT NULL;
END $$;

-- The slots that these jobs hold, or wait for.
CREATE OR REPLACE FUNCTION aioqueue.slots_of(leavers aioqueue.leaver[])
RETURNS TABLE (
    gate text, key text, rank integer, job_id bigint, has_started boolean, ending text, pause double precision
) LANGUAGE sql IMMUTABLE AS $$
    SELECT gate, gate_key, CASE WHEN is_ordered THEN 0 ELSE priority END, job_id, has_started, ending, rate_pause
    FROM unnest(leavers) WHERE gate_key IS NOT NULL
    UNION ALL
    SELECT next_gate, next_gate_key, priority, job_id, has_started, ending, rate_pause
    FROM unnest(leavers) WHERE next_gate_key IS NOT NULL
$$;

-- What job_states shows of these jobs, in the order given. Through the view, stale statistics can make
-- the planner read a whole table of shared rows for each id.
CREATE OR REPLACE FUNCTION aioqueue.states_of(job_ids bigint[]) RETURNS TABLE (
    id bigint, state text, task text, queue text, priority integer, arguments json, attempts integer,
    errors jsonb, progress jsonb, result json, enqueued_at timestamptz, scheduled_at timestamptz,
    started_at timestamptz, finished_at timestamptz, process_id bigint, batch_id bigint
) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT id, state, task, queue, priority, arguments, attempts_used + (state IN ('claimed', 'finished'))::integer,
           errors, progress, result, enqueued_at, coalesce(due_at, scheduled_at), started_at, finished_at,
           process_id, batch_id
    FROM unnest(job_ids) AS wanted,
    LATERAL (SELECT * FROM aioqueue.jobs WHERE id = wanted LIMIT 1) AS job,
    LATERAL (
        SELECT 'scheduled' AS state, scheduled_at AS due_at, NULL::timestamptz AS started_at,
               NULL::timestamptz AS finished_at, NULL::json AS result, NULL::bigint AS process_id
        FROM aioqueue.scheduled_executions WHERE job_id = job.id
        UNION ALL
        SELECT 'blocked', NULL, NULL, NULL, NULL, NULL FROM aioqueue.blocked_executions WHERE job_id = job.id
        UNION ALL
        SELECT 'failed', NULL, started_at, failed_at, NULL, NULL FROM aioqueue.failed_executions WHERE job_id = job.id
        UNION ALL
        SELECT state, NULL, started_at, finished_at, result, NULL FROM aioqueue.finished_executions
        WHERE job_id = job.id
        UNION ALL
        SELECT 'ready', NULL, NULL, NULL, NULL, NULL FROM aioqueue.run_of(job.id, job.priority)
        UNION ALL
        SELECT 'claimed', NULL, claimed_at, NULL, NULL, process_id FROM aioqueue.claimed_executions
        WHERE block = aioqueue.block_of(job.id) AND job.id = ANY (ids)
        UNION ALL
        SELECT 'finished', NULL, started_at, finished_at, NULL, NULL FROM aioqueue.finished_groups
        WHERE block = aioqueue.block_of(job.id) AND job.id = ANY (ids)
        UNION ALL
        SELECT 'suspended', NULL, NULL, NULL, NULL, NULL FROM aioqueue.suspended_executions WHERE job_id = job.id
        LIMIT 1
    ) AS execution;
END $$;
