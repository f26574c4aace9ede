-- Fairness is start-time fair queueing. A line is served in the order of its jobs' turns. Each job
-- moves its key's clock on by 1 / weight, and a key with no job waiting starts at the turn that is being
-- served, so it has saved nothing up. Turns start at 1.

-- The first and last turn of the jobs that wait in a line. With min and max, a plan made for a short line
-- would read all of a long one.
CREATE OR REPLACE FUNCTION aioqueue.turns_in(line text, is_gate boolean, line_priority integer)
RETURNS TABLE (head double precision, tail double precision) LANGUAGE sql STABLE AS $$
    WITH waiter AS NOT MATERIALIZED (
        SELECT turn FROM aioqueue.blocked_executions WHERE key = line AND rank = line_priority AND turn > 0
    ), run AS NOT MATERIALIZED (
        SELECT turn FROM aioqueue.ready_executions WHERE queue = line AND priority = line_priority AND turn > 0
    )
    SELECT (TABLE waiter ORDER BY turn LIMIT 1), (TABLE waiter ORDER BY turn DESC LIMIT 1) WHERE is_gate
    UNION ALL
    SELECT (TABLE run ORDER BY turn LIMIT 1), (TABLE run ORDER BY turn DESC LIMIT 1) WHERE NOT is_gate
$$;

-- Gives a turn to each of the entrants that has a fair key. Waits for no lock.
CREATE OR REPLACE FUNCTION aioqueue.take_turns(entrants aioqueue.entrant[])
RETURNS aioqueue.entrant[] LANGUAGE plpgsql AS $$
DECLARE
    clocks aioqueue.fair_clocks[];
    floors double precision[];
BEGIN
    SELECT * INTO clocks, floors FROM aioqueue.read_clocks(entrants);
    PERFORM aioqueue.save_clocks(clocks, floors);
    -- Both lists are sorted by line and key, so a job's clock is found by its place.
    RETURN ARRAY(
        SELECT ROW(job_id, first_turns[place] + elapsed, priority, bytes, queue, task, gate, gate_key, rank,
                   gates_passed, may_drop, is_last_hurdle, due_at, fair_key, fair_weight)::aioqueue.entrant
        FROM (
            SELECT *, dense_rank() OVER (ORDER BY line, is_gate, priority, fair_key) AS place,
                   sum(step) OVER (PARTITION BY line, is_gate, priority, fair_key ORDER BY job_id) - step
                       AS elapsed
            FROM unnest(entrants), LATERAL (
                SELECT coalesce(gate_key, queue), gate_key IS NOT NULL, 1 / coalesce(fair_weight, 1)
            ) AS own (line, is_gate, step)
            WHERE fair_key IS NOT NULL
        ) AS entrant, (SELECT ARRAY(SELECT first_turn FROM unnest(clocks)) OFFSET 0) AS clock (first_turns)
        UNION ALL
        SELECT entrant FROM unnest(entrants) AS entrant WHERE fair_key IS NULL);
END $$;

-- For each fair key of the entrants, the turns that they are to get. Its earlier rows only count if they
-- end above its floor.
CREATE OR REPLACE FUNCTION aioqueue.read_clocks(
    entrants aioqueue.entrant[], OUT clocks aioqueue.fair_clocks[], OUT floors double precision[]
) LANGUAGE plpgsql AS $$
BEGIN
    SELECT array_agg(clock), array_agg(floor) INTO clocks, floors FROM (
        SELECT ROW(start, own.span, start + own.span, statement_timestamp(), line.priority, line.is_gate,
                   line.name, own.fair_key)::aioqueue.fair_clocks AS clock,
               CASE WHEN is_void THEN 'Infinity' ELSE head END AS floor
        FROM (
            SELECT name, is_gate, priority, array_agg(fair_key) AS keys, array_agg(span) AS spans,
                   array_agg(step) AS steps
            FROM (
                SELECT coalesce(gate_key, queue) AS name, gate_key IS NOT NULL AS is_gate, priority, fair_key,
                       sum(1 / coalesce(fair_weight, 1)) AS span,
                       max(1 / abs(coalesce(fair_weight, 1))) AS step
                FROM unnest(entrants) WHERE fair_key IS NOT NULL GROUP BY 1, 2, 3, 4
            ) AS keyed
            GROUP BY 1, 2, 3
        ) AS line,
        LATERAL (
            -- In an empty line all keys are level.
            SELECT tail, coalesce(head, (
                SELECT greatest(next_turn, 1) FROM aioqueue.fair_clocks AS clock
                WHERE (clock.line, clock.is_gate, clock.priority) = (line.name, line.is_gate, line.priority)
                  AND next_turn > '-Infinity'
                ORDER BY next_turn DESC LIMIT 1
            ), 1) AS head
            FROM aioqueue.turns_in(line.name, line.is_gate, line.priority) LIMIT 1
        ) AS served,
        unnest(keys, spans, steps) AS own (fair_key, span, step),
        LATERAL (
            -- Transactions that overlapped gave out the same turns, and all of those count.
            SELECT greatest(head, max(next_turn), min(first_turn) + sum(span)),
                   -- Its last jobs have gone without being refunded.
                   max(next_turn) > tail + 2 * step
            FROM (
                SELECT * FROM aioqueue.fair_clocks AS clock
                WHERE (clock.line, clock.is_gate, clock.priority, clock.fair_key)
                    = (line.name, line.is_gate, line.priority, own.fair_key)
                OFFSET 0
            ) AS clock
            WHERE next_turn > head
        ) AS earlier (reached, is_void),
        LATERAL (SELECT CASE WHEN is_void THEN tail + step ELSE reached END) AS resumed (start)
        ORDER BY line.name, line.is_gate, line.priority, own.fair_key COLLATE "C"
    ) AS sorted;
END $$;

-- Merges each clock with its key's rows, apart from those that another transaction is merging. So every
-- turn is counted in exactly one row.
CREATE OR REPLACE FUNCTION aioqueue.save_clocks(clocks aioqueue.fair_clocks[], floors double precision[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    merged aioqueue.fair_clocks[];
    old_rows tid[];
BEGIN
    WITH pair AS MATERIALIZED (
        SELECT ROW(least((new).first_turn, old.first_turn), (new).span + coalesce(old.span, 0), (new).next_turn,
                   (new).set_at, (new).priority, (new).is_gate, (new).line, (new).fair_key)
               ::aioqueue.fair_clocks AS clock, row_ids
        FROM (SELECT unnest(clocks) AS new, unnest(floors) AS floor) AS given, LATERAL (
            SELECT min(first_turn) FILTER (WHERE next_turn > floor) AS first_turn,
                   sum(span) FILTER (WHERE next_turn > floor) AS span, array_agg(ctid) AS row_ids
            FROM (
                SELECT ctid, * FROM aioqueue.fair_clocks
                WHERE (line, is_gate, priority, fair_key)
                    = ((new).line, (new).is_gate, (new).priority, (new).fair_key)
                FOR UPDATE SKIP LOCKED
            ) AS locked
        ) AS old
    )
    SELECT ARRAY(SELECT clock FROM pair), ARRAY(SELECT unnest(row_ids) FROM pair) INTO merged, old_rows;
    DELETE FROM aioqueue.fair_clocks WHERE ctid = ANY (old_rows);
    INSERT INTO aioqueue.fair_clocks SELECT * FROM unnest(merged);
END $$;

-- Sets the clocks back for jobs that are about to leave their line without having been served.
CREATE OR REPLACE FUNCTION aioqueue.refund_turns(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    leaving aioqueue.entrant[];
BEGIN
    IF (SELECT set_at FROM aioqueue.fair_clocks ORDER BY set_at DESC LIMIT 1) IS NULL THEN
        RETURN;
    END IF;
    SELECT array_agg(ROW(id, NULL, priority, NULL, queue, NULL, NULL, line.gate_key, NULL, NULL, NULL, NULL, NULL,
                         fair_key, -coalesce(fair_weight, 1))::aioqueue.entrant)
    INTO leaving
    FROM aioqueue.jobs AS job, LATERAL (
        SELECT key FROM aioqueue.blocked_executions WHERE job_id = job.id AND turn > 0
        UNION ALL
        SELECT NULL FROM aioqueue.run_of(job.id, job.priority)
        LIMIT 1
    ) AS line (gate_key)
    WHERE id = ANY (ids) AND fair_key IS NOT NULL;
    IF leaving IS NOT NULL THEN
        -- Of two refunds that overlapped, only one would count.
        PERFORM pg_advisory_xact_lock(aioqueue.lock_id('fair_clocks'));
        PERFORM aioqueue.take_turns(leaving);
    END IF;
END $$;

-- Deletes the clocks that their lines have long passed, and returns how many it looked at.
CREATE OR REPLACE FUNCTION aioqueue.clear_clocks(most integer) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    old_rows constant tid[] := ARRAY(
        SELECT ctid FROM aioqueue.fair_clocks WHERE set_at < now() - interval '1 hour'
        ORDER BY set_at LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM aioqueue.fair_clocks
    WHERE ctid = ANY (old_rows)
      AND (SELECT next_turn > head FROM aioqueue.turns_in(line, is_gate, priority)) IS NOT TRUE;
    UPDATE aioqueue.fair_clocks SET set_at = now() WHERE ctid = ANY (old_rows);
    RETURN cardinality(old_rows);
END $$;
