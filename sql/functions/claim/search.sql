-- The next `size` runs of a scan, whatever their tasks: of one queue, of all queues, or those listed.
CREATE OR REPLACE FUNCTION aioqueue.runs_ahead(scan aioqueue.scan, listed tid[], size integer)
RETURNS SETOF aioqueue.ready_executions LANGUAGE sql STABLE AS $$
    (SELECT * FROM aioqueue.ready_executions
     WHERE listed IS NULL AND scan.first_queue = scan.last_queue AND queue = scan.first_queue
       AND (priority, turn, last_id) > (scan.after_priority, '-Infinity', scan.after_id)
       AND priority <= scan.last_priority
     ORDER BY priority, turn, last_id LIMIT size)
    UNION ALL
    (SELECT * FROM aioqueue.ready_executions
     WHERE listed IS NULL AND scan.first_queue <> scan.last_queue AND last_id > 0
       AND (priority, last_id) > (scan.after_priority, scan.after_id) AND priority <= scan.last_priority
     ORDER BY priority, last_id LIMIT size)
    UNION ALL
    SELECT run.* FROM unnest(listed) AS row_id,
    LATERAL (SELECT * FROM aioqueue.ready_executions WHERE ctid = row_id OFFSET 0) AS run
$$;

-- Adds the jobs of one scan to a claim, and marks how far it got.
CREATE OR REPLACE FUNCTION aioqueue.search(haul aioqueue.haul, scan aioqueue.scan, uses_turns boolean)
RETURNS aioqueue.haul LANGUAGE plpgsql AS $$
DECLARE
    window_size constant integer := 4 * haul.wanted + 200;
    -- Null once a run has been skipped, since no mark may pass that.
    marked_scan integer := scan.place;
    listed tid[];
    newest_id bigint;
    taken record;
    met aioqueue.candidate;
BEGIN
    FOR pass IN 1 .. 100 LOOP
        taken := aioqueue.take_runs(
            haul, aioqueue.open_scan(scan, listed, window_size, haul.tasks, uses_turns), marked_scan);
        haul := taken.haul;
        met := taken.met;
        IF met.obstacle IS NULL THEN
            -- What else this priority holds is for other workers, and need not be crossed again.
            RETURN CASE WHEN listed IS NULL OR haul.wanted = 0 OR haul.has_more THEN haul
                        ELSE aioqueue.mark(haul, marked_scan, scan.after_priority, newest_id) END;
        END IF;

        haul := aioqueue.mark(haul, marked_scan, met.priority, met.last_id - 1);
        scan.after_priority := met.priority;
        scan.after_id := met.last_id - 1;
        listed := NULL;
        CASE met.obstacle
        WHEN 'being shared out' THEN
            -- Some of it may be left in a moment, so nothing less urgent is taken in its place.
            scan.after_id := met.last_id;
            scan.last_priority := met.priority;
            haul.has_more := true;
            marked_scan := NULL;
        WHEN 'takes turns' THEN
            haul := aioqueue.take_by_turn(haul, met.queue, met.priority);
            IF haul.wanted = 0 OR haul.has_more THEN
                RETURN haul;
            END IF;
        WHEN 'ends the window' THEN
            SELECT max(last_id) INTO newest_id FROM aioqueue.ready_executions
            WHERE priority = met.priority AND last_id > 0;
            listed := aioqueue.hop_over_queues(scan, haul.tasks, window_size);
        END CASE;
    END LOOP;
    haul.has_more := true;
    RETURN haul;
END $$;

-- A cursor of candidates. Each run is locked only as it is fetched.
CREATE OR REPLACE FUNCTION aioqueue.open_scan(
    scan aioqueue.scan, listed tid[], window_size integer, tasks text[], uses_turns boolean
) RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE
    candidates refcursor;
BEGIN
    OPEN candidates NO SCROLL FOR
    SELECT locked.ctid, locked.first_id, run.last_id, run.ready_at, run.bytes, run.priority, run.queue,
           CASE WHEN locked.ctid IS NULL THEN coalesce(obstacle, 'being shared out') END
    FROM (
        SELECT *, CASE
            WHEN place = window_size THEN 'ends the window'
            WHEN uses_turns AND EXISTS (
                SELECT FROM aioqueue.ready_executions
                WHERE queue = ahead.queue AND priority = ahead.priority AND turn > 0 OFFSET 0) THEN 'takes turns'
        END AS obstacle
        FROM (SELECT *, row_number() OVER () AS place FROM aioqueue.runs_ahead(scan, listed, window_size)) AS ahead
        WHERE place = window_size
           OR queue BETWEEN scan.first_queue AND scan.last_queue AND task = ANY (tasks)
              AND NOT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = ahead.queue OFFSET 0)
        OFFSET 0
    ) AS run
    LEFT JOIN LATERAL (
        SELECT ctid, first_id FROM aioqueue.ready_executions
        WHERE obstacle IS NULL AND priority = run.priority AND last_id = run.last_id AND last_id > 0
        FOR UPDATE SKIP LOCKED
    ) AS locked ON true
    -- A lone job that is locked is as good as gone.
    WHERE locked.ctid IS NOT NULL OR obstacle IS NOT NULL OR run.first_id < run.last_id;
    RETURN candidates;
END $$;

-- Lists a scan's next runs by going from queue to queue, for when a backlog that is not the worker's
-- is in the way.
CREATE OR REPLACE FUNCTION aioqueue.hop_over_queues(scan aioqueue.scan, tasks text[], size integer)
RETURNS tid[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE queues (name) AS (
            SELECT min(queue) FROM aioqueue.ready_executions WHERE queue >= scan.first_queue
            UNION ALL
            SELECT (SELECT min(queue) FROM aioqueue.ready_executions WHERE queue > name)
            FROM queues WHERE name < scan.last_queue
        ), served AS (
            SELECT name FROM queues
            WHERE name <= scan.last_queue
              AND NOT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = name OFFSET 0)
        ), earliest AS (
            -- Only the queues with the earliest first runs can hold the earliest runs overall.
            SELECT name FROM served, aioqueue.runs_of_queue(name, scan, tasks, 1)
            ORDER BY priority, last_id LIMIT size
        )
        SELECT row_id FROM earliest, aioqueue.runs_of_queue(name, scan, tasks, size)
        ORDER BY priority, last_id LIMIT size);
END $$;

CREATE OR REPLACE FUNCTION aioqueue.runs_of_queue(name text, scan aioqueue.scan, tasks text[], size integer)
RETURNS TABLE (row_id tid, priority integer, last_id bigint) LANGUAGE sql STABLE AS $$
    SELECT ctid, priority, last_id FROM aioqueue.ready_executions
    WHERE queue = name AND (priority, turn, last_id) > (scan.after_priority, '-Infinity', scan.after_id)
      AND priority <= scan.last_priority AND task = ANY (tasks)
    ORDER BY priority, turn, last_id LIMIT size
$$;
