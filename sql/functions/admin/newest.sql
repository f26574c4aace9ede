-- Looks at the `size` newest jobs under the id `before` that are in a state, or have "ended". Returns those
-- that ended in the `period` and that their state's row does not rule out, and the id to go on from.
CREATE OR REPLACE FUNCTION aioqueue.newest_jobs(
    of_state text, before bigint, size bigint, of_queue text, of_task text, of_error_type text, period tstzrange,
    OUT job_ids bigint[], OUT last_seen bigint
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    WITH RECURSIVE priorities (priority) AS (
        SELECT min(priority) FROM aioqueue.ready_executions WHERE last_id > 0
        UNION ALL
        SELECT (SELECT min(priority) FROM aioqueue.ready_executions
                WHERE last_id > 0 AND priority > priorities.priority)
        FROM priorities WHERE priority IS NOT NULL
    ), queue_priorities (priority) AS (
        SELECT min(priority) FROM aioqueue.ready_executions WHERE queue = of_queue
        UNION ALL
        SELECT (SELECT min(priority) FROM aioqueue.ready_executions
                WHERE queue = of_queue AND priority > queue_priorities.priority)
        FROM queue_priorities WHERE priority IS NOT NULL
    ), has_turns AS (
        SELECT EXISTS (SELECT FROM queue_priorities, aioqueue.turns_in(of_queue, false, priority) WHERE head IS NOT NULL)
    ), seen (id, may_match) AS (
        (SELECT id, true FROM aioqueue.jobs WHERE of_state IS NULL AND id < before ORDER BY id DESC LIMIT size)
        UNION ALL
        (SELECT job_id, of_queue IS NULL OR queue = of_queue FROM aioqueue.scheduled_executions
         WHERE of_state = 'scheduled' AND job_id < before ORDER BY job_id DESC LIMIT size)
        UNION ALL
        (SELECT job_id, of_queue IS NULL OR queue = of_queue FROM aioqueue.blocked_executions
         WHERE of_state = 'blocked' AND job_id < before ORDER BY job_id DESC LIMIT size)
        UNION ALL
        (SELECT job_id, of_queue IS NULL OR queue = of_queue FROM aioqueue.suspended_executions
         WHERE of_state = 'suspended' AND job_id < before ORDER BY job_id DESC LIMIT size)
        UNION ALL
        (SELECT id, true FROM priorities, aioqueue.newest_in_runs(before, size, priority, NULL) AS id
         WHERE of_state = 'ready' AND (of_queue IS NULL OR (TABLE has_turns)) ORDER BY id DESC LIMIT size)
        UNION ALL
        -- Ready jobs are indexed by queue, so other queues' backlogs need not fill the window.
        (SELECT id, true FROM queue_priorities, aioqueue.newest_in_runs(before, size, priority, of_queue) AS id
         WHERE of_state = 'ready' AND of_queue IS NOT NULL AND NOT (TABLE has_turns) ORDER BY id DESC LIMIT size)
        UNION ALL
        (SELECT id, true FROM aioqueue.claimed_executions, unnest(ids) AS id
         WHERE of_state = 'claimed' AND id < before ORDER BY id DESC LIMIT size)
        UNION ALL
        ((SELECT job_id, (of_queue IS NULL OR queue = of_queue) AND (of_task IS NULL OR task = of_task)
                         AND (of_error_type IS NULL OR error_type = of_error_type)
                         AND failed_at <@ period
          FROM aioqueue.failed_executions
          WHERE of_state IN ('failed', 'ended') AND job_id < before ORDER BY job_id DESC LIMIT size)
         UNION ALL
         (SELECT job_id, of_state IN (state, 'ended') AND finished_at <@ period
          FROM aioqueue.finished_executions
          WHERE of_state IN ('finished', 'discarded', 'cancelled', 'ended') AND job_id < before
          ORDER BY job_id DESC LIMIT size)
         UNION ALL
         SELECT job_id, ended_at <@ period FROM aioqueue.newest_in_groups(before, size)
         WHERE of_state IN ('finished', 'ended')
         ORDER BY 1 DESC LIMIT size)
    )
    SELECT ARRAY(SELECT id FROM seen WHERE may_match ORDER BY id DESC),
           (SELECT min(id) FROM seen HAVING count(*) = size)
    INTO job_ids, last_seen;
END $$;

-- The next two give the highest ids under `before` in rows that jobs share: at least `size`, if there are so many.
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
