-- The highest ids under `before` in rows that jobs share: at least `size` of them, if there are so many.

CREATE OR REPLACE FUNCTION aioqueue.newest_in_groups(before bigint, size bigint)
RETURNS TABLE (job_id bigint, ended_at timestamptz) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    finished record;
    last_block bigint;
BEGIN
    FOR finished IN
        SELECT block, finished_at, ARRAY(SELECT id FROM unnest(ids) AS id WHERE id < before) AS ids
        FROM aioqueue.finished_groups WHERE block <= aioqueue.block_of(before) ORDER BY block DESC
    LOOP
        EXIT WHEN size <= 0 AND finished.block < last_block;
        RETURN QUERY SELECT unnest(finished.ids), finished.finished_at;
        size := size - cardinality(finished.ids);
        last_block := finished.block;
    END LOOP;
END $$;

-- At one priority, and in one queue if it is given. That queue's jobs must have no turns.
CREATE OR REPLACE FUNCTION aioqueue.newest_in_runs(before bigint, size bigint, of_priority integer, of_queue text)
RETURNS SETOF bigint LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    run record;
    id bigint;
BEGIN
    FOR run IN
        (SELECT first_id, last_id FROM aioqueue.ready_executions
         WHERE of_queue IS NULL AND priority = of_priority AND last_id > 0
           AND last_id <= aioqueue.block_end(before) ORDER BY last_id DESC)
        UNION ALL
        (SELECT first_id, last_id FROM aioqueue.ready_executions
         WHERE queue = of_queue AND priority = of_priority AND turn = '-Infinity'
           AND last_id <= aioqueue.block_end(before) ORDER BY last_id DESC)
    LOOP
        id := least(run.last_id, before - 1);
        WHILE id >= run.first_id LOOP
            RETURN NEXT id;
            id := id - 1;
            size := size - 1;
        END LOOP;
        EXIT WHEN size <= 0;
    END LOOP;
END $$;

-- The scheduled jobs that are due next after the job `after`. If that one is no longer scheduled, it has
-- most likely fallen due with all before it, so this starts at the front.
CREATE OR REPLACE FUNCTION aioqueue.next_due_jobs(after bigint, size integer)
RETURNS bigint[] LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    due_at constant timestamptz := coalesce(
        (SELECT scheduled_at FROM aioqueue.scheduled_executions WHERE job_id = after), '-infinity');
BEGIN
    RETURN ARRAY(
        SELECT job_id FROM aioqueue.scheduled_executions
        -- Only the first condition tells the planner that the partial index applies.
        WHERE scheduled_at >= due_at AND (scheduled_at, job_id) > (due_at, after)
        ORDER BY scheduled_at, job_id LIMIT size);
END $$;
