-- Moves jobs from a cursor's locked runs into a claim, until that is full, and closes the cursor. With
-- `stops_at_turns` it stops at a run whose queue is served by turns, and notes that run.
CREATE OR REPLACE FUNCTION aioqueue.take_runs(
    haul aioqueue.haul, runs refcursor, stops_at_turns boolean DEFAULT false
) RETURNS aioqueue.haul LANGUAGE plpgsql AS $$
DECLARE
    -- Variables of their own, since changing a field of `haul` would copy its arrays.
    taken aioqueue.run[] := haul.runs;
    wanted integer := haul.wanted;
    bytes_left bigint := haul.bytes_left;
    run record;
    size integer;
    emptied tid[];
    plain_queue text;
    plain_priority integer;
BEGIN
    WHILE wanted > 0 LOOP
        FETCH runs INTO run;
        EXIT WHEN NOT FOUND;
        IF stops_at_turns THEN
            IF (run.queue, run.priority) IS DISTINCT FROM (plain_queue, plain_priority)
               AND aioqueue.takes_turns(run.queue, run.priority) THEN
                haul.fair_run_priority := run.priority;
                haul.fair_run_id := run.last_id;
                EXIT;
            END IF;
            plain_queue := run.queue;
            plain_priority := run.priority;
        END IF;

        -- However large a job is, it can be claimed alone.
        size := least(run.last_id - run.first_id + 1, wanted,
                      greatest(bytes_left / greatest(run.bytes, 1), (taken = '{}')::integer));
        IF size = 0 THEN
            haul.has_more := true;
            EXIT;
        END IF;
        taken := array_append(taken, ROW(run.first_id, run.first_id + size - 1, run.ready_at)::aioqueue.run);
        wanted := wanted - size;
        bytes_left := bytes_left - size::bigint * run.bytes;

        IF run.first_id + size <= run.last_id THEN
            UPDATE aioqueue.ready_executions SET first_id = first_id + size WHERE ctid = run.ctid;
            haul.has_more := haul.has_more OR wanted > 0;
            EXIT;
        END IF;
        emptied := array_append(emptied, run.ctid);
    END LOOP;
    CLOSE runs;

    IF emptied IS NOT NULL THEN
        DELETE FROM aioqueue.ready_executions WHERE ctid = ANY (emptied);
    END IF;
    haul.runs := taken;
    haul.wanted := wanted;
    haul.bytes_left := bytes_left;
    RETURN haul;
END $$;
