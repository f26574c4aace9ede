-- The dispatcher's step: moves due jobs on, ends cool-downs, and admits new waiters. Skips rows
-- that others hold, so any number of dispatchers can run. Returns whether anything moved, and
-- the seconds until there is more to do (null if nothing is waiting).
CREATE OR REPLACE FUNCTION aioqueue.dispatch(batch_size integer, OUT moved boolean, OUT next_in double precision)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    due bigint[];
    keys text[];
    changes jsonb;
BEGIN
    WITH taken AS (
        DELETE FROM aioqueue.scheduled_executions WHERE job_id = ANY (ARRAY(
            SELECT job_id FROM aioqueue.scheduled_executions WHERE scheduled_at <= moment
            ORDER BY scheduled_at, job_id LIMIT batch_size FOR UPDATE SKIP LOCKED))
        RETURNING job_id
    )
    SELECT array_agg(job_id) INTO due FROM taken;
    IF due IS NOT NULL THEN
        PERFORM aioqueue.place_jobs(due);
    END IF;

    -- A bulk enqueue leaves many rows for each key, and one admission serves them all.
    keys := ARRAY(SELECT key FROM aioqueue.pending_admissions ORDER BY added_at LIMIT batch_size);
    WITH pending AS (
        DELETE FROM aioqueue.pending_admissions WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.pending_admissions WHERE key = ANY (keys)
            LIMIT 100 * batch_size FOR UPDATE SKIP LOCKED))
        RETURNING key
    ), ended AS (
        DELETE FROM aioqueue.cooldowns WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.cooldowns WHERE ends_at <= moment
            ORDER BY ends_at LIMIT batch_size FOR UPDATE SKIP LOCKED))
        RETURNING key, slots
    )
    SELECT ARRAY(SELECT key FROM pending UNION SELECT key FROM ended),
           (SELECT jsonb_object_agg(key, jsonb_build_object('cooled', slots))
            FROM (SELECT key, sum(slots) AS slots FROM ended GROUP BY key) AS cooled)
    INTO keys, changes;
    IF keys <> '{}' THEN
        PERFORM aioqueue.release_links('{}', '{}', keys, coalesce(changes, '{}'));
    END IF;

    moved := due IS NOT NULL OR keys <> '{}';
    -- After a move, look again at once. Otherwise what is overdue is held by someone else.
    next_in := CASE WHEN moved THEN 0 ELSE date_part('epoch', least(
        (SELECT min(scheduled_at) FROM aioqueue.scheduled_executions WHERE scheduled_at > moment),
        (SELECT min(ends_at) FROM aioqueue.cooldowns WHERE ends_at > moment)
    ) - clock_timestamp()) END;
END $$;

-- Wakes jobs that waited for a worker with one of these tasks and queues. Returns how many.
CREATE OR REPLACE FUNCTION aioqueue.adopt_jobs(tasks text[], patterns text[], batch_size integer)
RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    adopted bigint[];
BEGIN
    WITH taken AS (
        DELETE FROM aioqueue.scheduled_executions WHERE job_id = ANY (ARRAY(
            SELECT job_id FROM aioqueue.scheduled_executions WHERE awaited_task = ANY (tasks)
              AND EXISTS (
                  SELECT FROM unnest(patterns) AS pattern
                  WHERE queue = pattern OR pattern LIKE '%*' AND starts_with(queue, rtrim(pattern, '*')))
            ORDER BY awaited_task, job_id LIMIT batch_size FOR UPDATE SKIP LOCKED))
        RETURNING job_id
    )
    SELECT coalesce(array_agg(job_id), '{}') INTO adopted FROM taken;
    PERFORM aioqueue.place_jobs(adopted);
    RETURN cardinality(adopted);
END $$;
