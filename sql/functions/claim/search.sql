-- The next `size` runs of a scan, whoever they are for.
CREATE OR REPLACE FUNCTION aioqueue.runs_ahead(scan aioqueue.scan, size integer)
RETURNS TABLE (row_id tid, first_id bigint, last_id bigint, priority integer, queue text, task text)
LANGUAGE sql STABLE AS $$
    (SELECT ctid, first_id, last_id, priority, queue, task FROM aioqueue.ready_executions
     WHERE scan.first_queue = scan.last_queue AND queue = scan.first_queue
       AND (priority, turn, last_id) > (scan.after_priority, '-Infinity', scan.after_id)
       AND priority <= scan.last_priority
     ORDER BY priority, turn, last_id LIMIT size)
    UNION ALL
    (SELECT ctid, first_id, last_id, priority, queue, task FROM aioqueue.ready_executions
     WHERE scan.first_queue <> scan.last_queue AND last_id > 0
       AND (priority, last_id) > (scan.after_priority, scan.after_id) AND priority <= scan.last_priority
     ORDER BY priority, last_id LIMIT size)
$$;

-- Adds the jobs of one scan to a claim. `has_pauses` and `uses_turns` spare it checks that nothing needs.
CREATE OR REPLACE FUNCTION aioqueue.search(
    haul aioqueue.haul, scan aioqueue.scan, has_pauses boolean, uses_turns boolean
) RETURNS aioqueue.haul LANGUAGE plpgsql AS $$
DECLARE
    head record;
    listing aioqueue.listing;
    -- The part of the scan that one pass takes from.
    stage aioqueue.scan;
    marked_priority integer;
BEGIN
    FOR passes_left IN REVERSE 100 .. 0 LOOP
        haul.has_more := passes_left = 0;
        EXIT WHEN haul.has_more;
        SELECT * INTO head FROM aioqueue.runs_ahead(scan, 1);
        EXIT WHEN NOT FOUND;
        IF has_pauses OR head.task <> ALL (haul.tasks) OR scan.first_queue NOT IN ('', scan.last_queue) THEN
            listing := aioqueue.list_runs(scan, haul, head.priority);
            IF listing.crossed_id IS NOT NULL AND marked_priority IS DISTINCT FROM head.priority THEN
                haul.marks := haul.marks || ROW(scan.place, head.priority, listing.crossed_id)::aioqueue.mark;
            END IF;
            SELECT * INTO head FROM aioqueue.ready_executions WHERE ctid = listing.row_ids[1];
            haul.has_more := NOT FOUND AND listing.row_ids <> '{}';
            EXIT WHEN NOT FOUND;
        ELSE
            listing := NULL;
        END IF;

        -- A mark stays before the runs that this claim takes, and so before any that it skips.
        IF marked_priority IS DISTINCT FROM head.priority THEN
            haul.marks := haul.marks || ROW(scan.place, head.priority, head.last_id - 1)::aioqueue.mark;
            marked_priority := head.priority;
        END IF;
        IF uses_turns AND aioqueue.takes_turns(head.queue, head.priority) THEN
            haul := aioqueue.take_by_turn(haul, head.queue, head.priority);
            EXIT WHEN haul.wanted = 0 OR haul.has_more;
            CONTINUE;
        END IF;

        -- One priority at a time, so that nothing less urgent replaces jobs that another claim has locked
        -- and will leave. That costs too much where each priority has only a job or two, so after four passes
        -- a lone job at the head opens the stage to all the priorities that are left.
        stage := ROW(scan.first_queue, scan.last_queue, head.priority, head.last_id - 1,
                     CASE WHEN passes_left > 96 OR head.first_id < head.last_id THEN head.priority
                          ELSE scan.last_priority END, NULL);
        haul := aioqueue.take_runs(haul, aioqueue.open_stage(stage, listing.row_ids, haul.tasks), uses_turns);
        EXIT WHEN haul.wanted = 0 OR haul.has_more;

        IF haul.fair_run_id IS NOT NULL THEN
            scan.after_priority := haul.fair_run_priority;
            scan.after_id := haul.fair_run_id - 1;
            haul.fair_run_id := NULL;
            CONTINUE;
        END IF;
        scan.after_priority := stage.after_priority;
        scan.after_id := stage.after_id;
        PERFORM FROM aioqueue.runs_ahead(scan, 1);
        EXIT WHEN NOT FOUND;
        haul.has_more := aioqueue.has_skipped_jobs(stage, listing, haul.tasks);
        EXIT WHEN haul.has_more OR stage.last_priority = scan.last_priority;
        scan.after_priority := stage.last_priority + 1;
        scan.after_id := 0;
    END LOOP;
    RETURN haul;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.takes_turns(line text, line_priority integer)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM aioqueue.ready_executions WHERE queue = line AND priority = line_priority AND turn > 0
    ORDER BY turn DESC LIMIT 1;
    RETURN FOUND;
END $$;

-- A cursor that locks each run as it is fetched. Unless the runs are listed, no queue may be paused.
CREATE OR REPLACE FUNCTION aioqueue.open_stage(stage aioqueue.scan, listed tid[], tasks text[])
RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE
    runs refcursor;
BEGIN
    IF listed IS NOT NULL THEN
        OPEN runs NO SCROLL FOR
        SELECT run.* FROM unnest(listed) AS row_id, LATERAL (
            SELECT ctid, first_id, last_id, ready_at, bytes, priority, queue FROM aioqueue.ready_executions
            WHERE ctid = row_id AND priority <= stage.last_priority FOR UPDATE SKIP LOCKED
        ) AS run;
    ELSIF stage.first_queue = stage.last_queue THEN
        OPEN runs NO SCROLL FOR
        SELECT ctid, first_id, last_id, ready_at, bytes, priority, queue FROM aioqueue.ready_executions
        WHERE queue = stage.first_queue AND priority <= stage.last_priority
          AND (priority, turn, last_id) > (stage.after_priority, '-Infinity', stage.after_id)
          AND task = ANY (tasks) AND NOT EXISTS (SELECT FROM aioqueue.pauses)
        ORDER BY priority, turn, last_id FOR UPDATE SKIP LOCKED;
    ELSE
        OPEN runs NO SCROLL FOR
        SELECT ctid, first_id, last_id, ready_at, bytes, priority, queue FROM aioqueue.ready_executions
        WHERE last_id > 0 AND priority <= stage.last_priority
          AND (priority, last_id) > (stage.after_priority, stage.after_id)
          AND task = ANY (tasks) AND NOT EXISTS (SELECT FROM aioqueue.pauses)
        ORDER BY priority, last_id FOR UPDATE SKIP LOCKED;
    END IF;
    RETURN runs;
END $$;

-- Whether a stage that has been gone through may have jobs left in a moment. A lone job that another
-- claim has locked is as good as gone, but a run of many is not.
CREATE OR REPLACE FUNCTION aioqueue.has_skipped_jobs(stage aioqueue.scan, listing aioqueue.listing, tasks text[])
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF listing.row_ids IS NULL THEN
        PERFORM FROM aioqueue.runs_ahead(stage, 1000) WHERE first_id < last_id AND task = ANY (tasks) LIMIT 1;
        RETURN FOUND;
    END IF;
    PERFORM FROM aioqueue.ready_executions
    WHERE ctid = ANY (listing.row_ids) AND first_id < last_id AND priority <= stage.last_priority;
    RETURN FOUND OR NOT listing.is_complete AND NOT EXISTS (
        SELECT FROM aioqueue.ready_executions WHERE ctid = ANY (listing.row_ids) AND priority > stage.last_priority);
END $$;
