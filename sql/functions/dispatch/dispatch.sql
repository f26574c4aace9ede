-- The dispatcher's step: moves due jobs on, ends cool-downs and pauses, and admits new waiters. Skips
-- rows that others hold, so any number of dispatchers can run. The results from `contested_keys` on call for
-- steps that lock in another order, and so need transactions of their own.
CREATE OR REPLACE FUNCTION aioqueue.dispatch(
    batch_size integer, INOUT after_queue text, INOUT after_priority integer,
    OUT has_moved boolean, OUT seconds_to_next double precision,
    OUT contested_keys text[], OUT has_deleted_jobs boolean, OUT has_closing_batches boolean,
    OUT has_resumptions boolean, OUT has_cancellations boolean, OUT has_expiries boolean, OUT has_chunks boolean
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    due integer := aioqueue.move_scheduled(ARRAY(
        SELECT job_id FROM aioqueue.scheduled_executions WHERE scheduled_at <= moment
        ORDER BY scheduled_at, job_id LIMIT batch_size FOR UPDATE SKIP LOCKED));
    requested text[];
BEGIN
    IF due = batch_size THEN
        SELECT * INTO after_queue, after_priority
        FROM aioqueue.move_due_by_queue(moment, batch_size, after_queue, after_priority);
    END IF;

    PERFORM pg_advisory_xact_lock_shared(aioqueue.lock_id('gates'));
    has_moved := aioqueue.revisit_keys(batch_size);
    requested := aioqueue.visit_keys(moment, batch_size);
    has_moved := has_moved OR due > 0 OR requested IS NOT NULL;
    IF requested <> '{}' THEN
        contested_keys := aioqueue.contested_keys(requested);
    END IF;

    -- With min, a plan made for an empty table may read a whole index at each step.
    SELECT (SELECT id FROM aioqueue.deleted_jobs ORDER BY id LIMIT 1) IS NOT NULL,
           EXISTS (SELECT FROM aioqueue.batches WHERE is_closing),
           resumption_at <= moment, (SELECT true FROM aioqueue.first_pending_ending('cancelled')),
           expiry_at <= moment, chunk_at <= moment,
           -- What is overdue by now is held by someone else.
           date_part('epoch', least(
               (SELECT min(at) FROM unnest(ARRAY[resumption_at, expiry_at, chunk_at]) AS at WHERE at > moment),
               (SELECT scheduled_at FROM aioqueue.scheduled_executions WHERE scheduled_at > moment
                ORDER BY scheduled_at LIMIT 1),
               (SELECT paused_until FROM aioqueue.semaphores WHERE paused_until > moment
                ORDER BY paused_until LIMIT 1),
               (SELECT min(period + (
                    SELECT started_at FROM aioqueue.cooldowns
                    WHERE gate = name AND started_at > moment - period ORDER BY started_at LIMIT 1))
                FROM aioqueue.gates WHERE period IS NOT NULL)
           ) - clock_timestamp())
    INTO has_deleted_jobs, has_closing_batches, has_resumptions, has_cancellations, has_expiries, has_chunks,
         seconds_to_next
    FROM (
        SELECT (SELECT due_at FROM aioqueue.next_resumption()),
               (SELECT due_at FROM aioqueue.first_pending_ending('discarded')),
               (SELECT due_at FROM aioqueue.chunk_visits ORDER BY due_at LIMIT 1)
        OFFSET 0
    ) AS first (resumption_at, expiry_at, chunk_at);
END $$;

-- Moves on scheduled jobs whose rows are locked, and returns how many.
CREATE OR REPLACE FUNCTION aioqueue.move_scheduled(ids bigint[]) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    placements aioqueue.placement[];
BEGIN
    IF ids <> '{}' THEN
        WITH due AS (DELETE FROM aioqueue.scheduled_executions WHERE job_id = ANY (ids) RETURNING *)
        SELECT array_agg(ROW(job_id, NULL, gates_passed, may_drop)::aioqueue.placement) INTO placements FROM due;
        PERFORM aioqueue.place_jobs(placements);
    END IF;
    RETURN cardinality(ids);
END $$;

-- When more is due than one step moves, no queue and priority waits for the backlog of another: the
-- next hundred of them share a second batch. Returns the last one, or nulls at the end.
CREATE OR REPLACE FUNCTION aioqueue.move_due_by_queue(
    moment timestamptz, batch_size integer, INOUT after_queue text, INOUT after_priority integer
) LANGUAGE plpgsql AS $$
DECLARE
    most_lines constant integer := 100;
    queues text[];
    priorities integer[];
BEGIN
    WITH RECURSIVE line (queue, priority, place) AS (
        SELECT coalesce(after_queue, '') COLLATE "C", coalesce(after_priority, 0), 0
        UNION ALL
        SELECT following.*, place + 1 FROM line, LATERAL (
            SELECT queue, priority FROM aioqueue.scheduled_executions
            WHERE (queue, priority) > (line.queue, line.priority) ORDER BY queue, priority LIMIT 1
        ) AS following
        WHERE place < most_lines
    )
    SELECT array_agg(queue), array_agg(priority) INTO queues, priorities FROM line WHERE place > 0;

    PERFORM aioqueue.move_scheduled(ARRAY(
        SELECT job_id FROM unnest(queues, priorities) AS line (queue, priority), LATERAL (
            SELECT job_id FROM aioqueue.scheduled_executions
            WHERE queue = line.queue AND priority = line.priority AND scheduled_at <= moment
            ORDER BY queue, priority, scheduled_at LIMIT batch_size / cardinality(queues) + 1
            FOR UPDATE SKIP LOCKED
        ) AS due));
    after_queue := queues[most_lines];
    after_priority := priorities[most_lines];
END $$;
