-- For when not every run is the worker's: a queue is paused or not served, or a task is unknown.

-- Lists a scan's next runs that the worker may take. If none is at `head_priority`, `crossed_id` is the
-- last of the runs there.
CREATE OR REPLACE FUNCTION aioqueue.list_runs(scan aioqueue.scan, haul aioqueue.haul, head_priority integer)
RETURNS aioqueue.listing LANGUAGE plpgsql AS $$
DECLARE
    -- Other claims may have the first of them locked.
    size constant integer := 2 * haul.wanted + 10;
    window_size constant integer := 2 * size + 180;
    listing aioqueue.listing;
    jobs bigint;
    first_priority integer;
BEGIN
    SELECT coalesce(array_agg(row_id), '{}'), coalesce(sum(last_id - first_id + 1), 0)
    INTO listing.row_ids, jobs
    FROM (
        SELECT * FROM aioqueue.runs_ahead(scan, window_size) AS run
        WHERE queue BETWEEN scan.first_queue AND scan.last_queue AND task = ANY (haul.tasks)
          AND (NOT EXISTS (SELECT FROM aioqueue.pauses)  -- which is asked only once
               OR NOT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = run.queue OFFSET 0))
        LIMIT size
    ) AS run;
    listing.is_complete := false;
    IF jobs >= size THEN
        RETURN listing;
    END IF;
    listing.is_complete := NOT EXISTS (SELECT FROM aioqueue.runs_ahead(scan, window_size) OFFSET window_size - 1);
    IF listing.is_complete THEN
        RETURN listing;
    END IF;

    SELECT last_id INTO listing.crossed_id FROM aioqueue.ready_executions
    WHERE priority = head_priority AND last_id > 0 ORDER BY last_id DESC LIMIT 1;
    SELECT coalesce(array_agg(row_id), '{}'), min(priority) INTO listing.row_ids, first_priority
    FROM aioqueue.hop_over_queues(scan, haul.tasks, size);
    listing.is_complete := cardinality(listing.row_ids) < size;
    IF first_priority = head_priority THEN
        listing.crossed_id := NULL;
    END IF;
    RETURN listing;
END $$;

-- Goes from queue to queue, instead of crossing the backlogs that are not the worker's.
CREATE OR REPLACE FUNCTION aioqueue.hop_over_queues(scan aioqueue.scan, tasks text[], size integer)
RETURNS TABLE (row_id tid, priority integer) LANGUAGE plpgsql AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH RECURSIVE queues (name) AS (
        (SELECT queue FROM aioqueue.ready_executions WHERE queue >= scan.first_queue ORDER BY queue LIMIT 1)
        UNION ALL
        SELECT (SELECT queue FROM aioqueue.ready_executions WHERE queue > name ORDER BY queue LIMIT 1)
        FROM queues WHERE name < scan.last_queue
    ), served AS (
        SELECT name FROM queues
        WHERE name <= scan.last_queue AND NOT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = name OFFSET 0)
    ), earliest AS (
        -- Only the queues with the earliest first runs can hold the earliest runs overall.
        SELECT name FROM served, aioqueue.runs_of_queue(name, scan, tasks, 1)
        ORDER BY priority, last_id LIMIT size
    )
    SELECT row_id, priority FROM earliest, aioqueue.runs_of_queue(name, scan, tasks, size)
    ORDER BY priority, last_id LIMIT size;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.runs_of_queue(name text, scan aioqueue.scan, tasks text[], size integer)
RETURNS TABLE (row_id tid, priority integer, last_id bigint) LANGUAGE sql STABLE AS $$
    SELECT ctid, priority, last_id FROM aioqueue.ready_executions
    WHERE queue = name AND (priority, turn, last_id) > (scan.after_priority, '-Infinity', scan.after_id)
      AND priority <= scan.last_priority AND task = ANY (tasks)
    ORDER BY priority, turn, last_id LIMIT size
$$;
