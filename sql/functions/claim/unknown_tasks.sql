-- Looks at the next `size` runs for tasks that no live process knows or awaits, in the given ranges of
-- queues. Claims the jobs that have waited for one for longer than `patience`, for the holder to fail.
-- Returns the tasks that it found, and where to go on, which at the end is null.
CREATE OR REPLACE FUNCTION aioqueue.claim_unknown_jobs(
    holder bigint, serial bigint, first_queues text[], last_queues text[], patience interval, size integer,
    INOUT after_priority integer, INOUT after_id bigint, OUT tasks text[], OUT has_claimed boolean
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    scan constant aioqueue.scan := ROW(
        '', 'any', coalesce(after_priority, -2147483648), coalesce(after_id, 0), 2147483647, NULL);
    unknown tid[];
    overdue refcursor;
    haul aioqueue.haul := ROW(NULL, 1000, 9223372036854775807, '{}', false, NULL, NULL, NULL);
BEGIN
    -- A note that was made just as its task's process registered would cut a later wait short.
    DELETE FROM aioqueue.unknown_tasks WHERE task = ANY (ARRAY(
        SELECT task FROM aioqueue.unknown_tasks
        WHERE task IN (SELECT unnest(known.tasks || remote_tasks) FROM aioqueue.processes AS known)
        FOR UPDATE SKIP LOCKED));

    WITH run AS MATERIALIZED (SELECT * FROM aioqueue.runs_ahead(scan, size))
    SELECT last.priority, last.last_id, ARRAY(
        SELECT row_id FROM run
        WHERE task NOT IN (SELECT unnest(known.tasks || remote_tasks) FROM aioqueue.processes AS known)
          AND NOT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = run.queue OFFSET 0)
          AND EXISTS (
              SELECT FROM unnest(first_queues, last_queues) AS served (first, last)
              WHERE queue BETWEEN served.first AND served.last))
    INTO after_priority, after_id, unknown
    FROM (SELECT) AS always LEFT JOIN (SELECT * FROM run OFFSET size - 1) AS last ON true;

    tasks := ARRAY(SELECT DISTINCT task FROM aioqueue.ready_executions WHERE ctid = ANY (unknown) ORDER BY task);
    has_claimed := false;
    IF tasks = '{}' THEN
        RETURN;
    END IF;
    INSERT INTO aioqueue.unknown_tasks (task) SELECT unnest(tasks) ON CONFLICT DO NOTHING;

    OPEN overdue NO SCROLL FOR
    SELECT ctid, first_id, last_id, ready_at, bytes, priority, queue FROM aioqueue.ready_executions AS run
    WHERE ctid = ANY (unknown)
      AND greatest(ready_at, (SELECT since FROM aioqueue.unknown_tasks WHERE task = run.task)) < now() - patience
    FOR UPDATE SKIP LOCKED;
    haul := aioqueue.take_runs(haul, overdue);

    INSERT INTO aioqueue.claimed_executions (block, process_id, claim, claimed_at, linked, ids)
    SELECT aioqueue.block_of(id), holder, serial, now(), true, array_agg(id)
    FROM unnest(haul.runs), LATERAL (
        SELECT id FROM aioqueue.jobs WHERE id BETWEEN first_id AND last_id OFFSET 0
    ) AS job GROUP BY 1;
    has_claimed := FOUND;
END $$;
