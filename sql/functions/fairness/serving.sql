-- A key that has just arrived is last among the jobs of the turn being served, and with many keys those
-- are many. So such a turn is served from both of its ends, which starves neither.

-- How many of `wanted` jobs to take from the far end of a turn that has at least `size` jobs.
CREATE OR REPLACE FUNCTION aioqueue.newcomers_share(wanted integer, size bigint) RETURNS integer
LANGUAGE sql VOLATILE AS $$ SELECT CASE WHEN size < 16 THEN 0 ELSE floor(wanted / 2.0 + random()) END $$;

-- The rows of a key's next waiters, of which there are at least as many as are wanted.
CREATE OR REPLACE FUNCTION aioqueue.waiters_by_turn(gate_key text, wanted integer)
RETURNS tid[] LANGUAGE plpgsql AS $$
DECLARE
    head record;
    share integer;
    newest tid[] := '{}';
BEGIN
    SELECT rank, turn, count(*) AS size INTO head FROM (
        SELECT rank, turn FROM aioqueue.blocked_executions WHERE key = gate_key
        ORDER BY rank, turn, job_id LIMIT 16
    ) AS front GROUP BY rank, turn ORDER BY rank, turn LIMIT 1;
    share := aioqueue.newcomers_share(wanted, head.size);
    IF head.turn > 0 AND share > 0 THEN
        newest := ARRAY(
            SELECT ctid FROM aioqueue.blocked_executions
            WHERE (key, rank, turn) = (gate_key, head.rank, head.turn)
            ORDER BY rank DESC, turn DESC, job_id DESC LIMIT share FOR UPDATE SKIP LOCKED);
    END IF;
    RETURN newest || ARRAY(
        SELECT ctid FROM aioqueue.blocked_executions WHERE key = gate_key AND ctid <> ALL (newest)
        ORDER BY rank, turn, job_id LIMIT wanted - cardinality(newest) FOR UPDATE SKIP LOCKED);
END $$;

-- Adds ready jobs of one queue and priority to a claim, by their turns.
CREATE OR REPLACE FUNCTION aioqueue.take_by_turn(haul aioqueue.haul, line text, line_priority integer)
RETURNS aioqueue.haul LANGUAGE plpgsql AS $$
DECLARE
    head record;
    kept_back integer;
BEGIN
    PERFORM aioqueue.give_turns_to_keyless_jobs(haul, line, line_priority);

    SELECT turn, sum(last_id - first_id + 1)::bigint AS size INTO head FROM (
        SELECT turn, first_id, last_id FROM aioqueue.ready_executions
        WHERE queue = line AND priority = line_priority AND turn > 0 ORDER BY turn LIMIT 16
    ) AS front GROUP BY turn ORDER BY turn LIMIT 1;
    kept_back := haul.wanted - aioqueue.newcomers_share(haul.wanted, coalesce(head.size, 0));
    IF kept_back < haul.wanted THEN
        haul.wanted := haul.wanted - kept_back;
        haul := aioqueue.take_runs(haul, aioqueue.open_turn_from_end(haul, line, line_priority, head.turn));
        haul.wanted := haul.wanted + kept_back;
    END IF;

    haul := aioqueue.take_runs(haul, aioqueue.open_turns(haul, line, line_priority, 0, 'Infinity'));
    IF haul.wanted > 0 THEN
        haul := aioqueue.take_runs(haul, aioqueue.open_turns(haul, line, line_priority, '-Infinity', 0));
    END IF;
    IF haul.wanted > 0 THEN  -- so what is left is locked, or too large
        haul.has_more := haul.has_more OR EXISTS (
            SELECT FROM aioqueue.ready_executions
            WHERE queue = line AND priority = line_priority AND task = ANY (haul.tasks));
    END IF;
    RETURN haul;
END $$;

-- Jobs without a fair key are enqueued without a turn, which spares them its cost. Where they meet jobs
-- that have one, they are given theirs a few at a time, as one more key.
CREATE OR REPLACE FUNCTION aioqueue.give_turns_to_keyless_jobs(
    haul aioqueue.haul, line text, line_priority integer
) RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    -- Enough not to run out while other claims are under way, which would cost them turns.
    supply constant integer := 2 * haul.wanted + 32;
BEGIN
    IF NOT EXISTS (
        SELECT FROM aioqueue.ready_executions WHERE queue = line AND priority = line_priority AND turn < 0
    ) OR NOT pg_try_advisory_xact_lock(aioqueue.lock_id('fair_clocks/' || line, line_priority)) THEN
        RETURN;
    END IF;
    IF EXISTS (  -- they have turns enough, or more than any other key
        SELECT FROM aioqueue.turns_in(line, false, line_priority), aioqueue.fair_clocks AS clock
        WHERE (clock.line, is_gate, priority, fair_key) = (line, false, line_priority, '')
          AND next_turn BETWEEN least(head + supply, tail + 0.5) AND tail + 1.5
    ) THEN
        RETURN;
    END IF;

    haul.runs := '{}';
    haul.wanted := supply;
    haul := aioqueue.take_runs(haul, aioqueue.open_turns(haul, line, line_priority, '-Infinity', 0));
    PERFORM aioqueue.insert_runs(
        array_agg(job_id), array_agg(task), array_agg(queue), array_agg(priority), array_agg(bytes),
        array_agg(turn))
    FROM unnest(aioqueue.take_turns(ARRAY(
        SELECT ROW(id, NULL, priority, bytes, queue, task, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', 1)
               ::aioqueue.entrant
        FROM unnest(haul.runs), LATERAL (
            SELECT * FROM aioqueue.jobs WHERE id BETWEEN first_id AND last_id OFFSET 0
        ) AS job)));
END $$;

CREATE OR REPLACE FUNCTION aioqueue.open_turns(
    haul aioqueue.haul, line text, line_priority integer, lowest double precision, highest double precision
) RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE
    candidates refcursor;
BEGIN
    OPEN candidates NO SCROLL FOR
    SELECT ctid, first_id, last_id, ready_at, bytes, priority, queue FROM aioqueue.ready_executions
    WHERE queue = line AND priority = line_priority AND turn BETWEEN lowest AND highest
      AND task = ANY (haul.tasks) AND NOT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = line)
    ORDER BY turn, last_id FOR UPDATE SKIP LOCKED;
    RETURN candidates;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.open_turn_from_end(
    haul aioqueue.haul, line text, line_priority integer, served_turn double precision
) RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE
    candidates refcursor;
BEGIN
    OPEN candidates NO SCROLL FOR
    SELECT ctid, first_id, last_id, ready_at, bytes, priority, queue FROM aioqueue.ready_executions
    WHERE queue = line AND priority = line_priority AND turn = served_turn
      AND task = ANY (haul.tasks) AND NOT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = line)
    ORDER BY last_id DESC FOR UPDATE SKIP LOCKED;
    RETURN candidates;
END $$;
