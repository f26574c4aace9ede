-- Moves jobs from a cursor's runs into a claim, until that is full or it has `met` an obstacle. Closes
-- the cursor. If the runs are those of a scan, it marks the last job taken at each priority.
CREATE OR REPLACE FUNCTION aioqueue.take_runs(
    INOUT haul aioqueue.haul, candidates refcursor, marked_scan integer DEFAULT NULL,
    OUT met aioqueue.candidate
) LANGUAGE plpgsql AS $$
DECLARE
    -- Appending to a variable of its own does not copy the array each time.
    runs aioqueue.run[] := haul.runs;
    emptied tid[];
    taken integer;
    last_priority integer;
    last_taken bigint;
BEGIN
    WHILE haul.wanted > 0 LOOP
        FETCH candidates INTO met;
        EXIT WHEN met.row_id IS NULL;
        taken := least(
            met.last_id - met.first_id + 1, haul.wanted,
            greatest(haul.bytes_left / greatest(met.bytes, 1), (runs = '{}')::integer));
        IF taken = 0 THEN
            haul.has_more := true;
            EXIT;
        END IF;

        IF met.priority <> last_priority THEN
            haul := aioqueue.mark(haul, marked_scan, last_priority, last_taken);
        END IF;
        last_priority := met.priority;
        last_taken := met.first_id + taken - 1;
        runs := array_append(runs, ROW(met.first_id, last_taken, met.ready_at)::aioqueue.run);
        haul.wanted := haul.wanted - taken;
        haul.bytes_left := haul.bytes_left - taken::bigint * met.bytes;

        IF last_taken < met.last_id THEN
            UPDATE aioqueue.ready_executions SET first_id = last_taken + 1 WHERE ctid = met.row_id;
            haul.has_more := haul.has_more OR haul.wanted > 0;
            EXIT;
        END IF;
        emptied := array_append(emptied, met.row_id);
    END LOOP;
    CLOSE candidates;

    IF emptied IS NOT NULL THEN
        DELETE FROM aioqueue.ready_executions WHERE ctid = ANY (emptied);
    END IF;
    IF last_taken IS NOT NULL THEN
        haul.runs := runs;
        haul := aioqueue.mark(haul, marked_scan, last_priority, last_taken);
    END IF;
END $$;

-- Notes that a scan has nothing more for the worker at this priority, up to this id.
CREATE OR REPLACE FUNCTION aioqueue.mark(haul aioqueue.haul, scan integer, priority integer, id bigint)
RETURNS aioqueue.haul LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF scan IS NOT NULL AND id IS NOT NULL THEN
        haul.mark_scans := haul.mark_scans || scan;
        haul.mark_priorities := haul.mark_priorities || priority;
        haul.mark_ids := haul.mark_ids || id;
    END IF;
    RETURN haul;
END $$;
