-- Gives jobs that have no state the right one: scheduled if they are due later, else blocked if they
-- have a chunk to wait for or a gate to pass, else ready. Takes no lock that another transaction could wait for.
CREATE OR REPLACE FUNCTION aioqueue.place_jobs(placements aioqueue.placement[], are_leaders boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    -- Above this level, reading the fair clocks could fail a caller's commit. A dispatcher does it.
    may_take_turns constant boolean := current_setting('transaction_isolation') = 'read committed';
    scheduled aioqueue.scheduled_executions[];
    entrants aioqueue.entrant[];
    members aioqueue.placement[];
    has_fair_jobs boolean;
    has_waiters boolean;
    has_ready_jobs boolean;
BEGIN
    SELECT array_agg(ROW(id, coalesce(due_at, moment), queue, priority, gates_passed, may_drop)
                     ::aioqueue.scheduled_executions) FILTER (WHERE is_later),
           array_agg(ROW(
               id, NULL, priority, bytes, queue, task, ahead.gate, ahead.key,
               CASE WHEN is_in_order THEN 0 ELSE priority END, gates_passed, may_drop,
               (gates_passed = 1 OR next_gate IS NULL) AND fair_key IS NULL AND NOT is_early,
               CASE WHEN is_early THEN due_at END,
               CASE WHEN NOT is_in_order THEN fair_key END, fair_weight
           )::aioqueue.entrant) FILTER (WHERE is_entrant),
           array_agg(ROW(id, moment + chunk_within, NULL, NULL)::aioqueue.placement)
               FILTER (WHERE NOT is_later AND NOT is_entrant),
           bool_or(fair_key IS NOT NULL AND is_entrant AND NOT is_in_order),
           bool_or(ahead.key IS NOT NULL AND is_entrant), bool_or(ahead.key IS NULL AND is_entrant)
    INTO scheduled, entrants, members, has_fair_jobs, has_waiters, has_ready_jobs
    FROM (
        SELECT job_id, due_at, gates_passed, coalesce(may_drop, false) AS may_drop,
               coalesce(due_at > moment, false) AS is_early
        FROM unnest(placements)
    ) AS placement,
    LATERAL (
        SELECT id, priority, bytes, queue, task, gate, gate_key, next_gate, next_gate_key, fair_key,
               fair_weight, is_ordered, chunk_within, crashes
        FROM aioqueue.jobs WHERE id = job_id LIMIT 1
    ) AS job,
    LATERAL (
        SELECT CASE gates_passed WHEN 0 THEN job.gate WHEN 1 THEN next_gate END AS gate,
               CASE gates_passed WHEN 0 THEN gate_key WHEN 1 THEN next_gate_key END AS key,
               is_ordered IS TRUE AND gates_passed = 0 AS is_in_order
    ) AS ahead,
    LATERAL (
        SELECT NOT is_in_order AND (is_early OR fair_key IS NOT NULL AND NOT may_take_turns) AS is_later
    ) AS timing,
    LATERAL (
        -- The suspects of a crash run alone.
        SELECT NOT is_later AND (chunk_within IS NULL OR are_leaders OR gates_passed > 0 OR (crashes > 1) IS TRUE)
    ) AS chunking (is_entrant);

    IF scheduled IS NOT NULL THEN
        INSERT INTO aioqueue.scheduled_executions SELECT * FROM unnest(scheduled);
    END IF;
    IF members IS NOT NULL THEN
        PERFORM aioqueue.insert_members(members);
    END IF;
    IF has_fair_jobs THEN
        entrants := aioqueue.take_turns(entrants);
    END IF;
    IF has_waiters THEN
        PERFORM aioqueue.insert_waiters(entrants);
    END IF;
    IF has_ready_jobs THEN
        PERFORM aioqueue.insert_runs(
            array_agg(job_id), array_agg(task), array_agg(queue), array_agg(priority), array_agg(bytes),
            array_agg(turn))
        FROM unnest(entrants) WHERE gate_key IS NULL;
    END IF;
END $$;

-- The short way for new jobs that wait for nothing but their time. It need not read their rows back.
CREATE OR REPLACE FUNCTION aioqueue.place_unhindered_jobs(
    ids bigint[], tasks text[], queues text[], priorities integer[], payloads text[], options aioqueue.job_options[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    ready record;
BEGIN
    WITH job AS MATERIALIZED (
        SELECT unnest(ids) AS id, unnest(tasks) AS task, unnest(queues) AS queue, unnest(priorities) AS priority,
               octet_length(unnest(payloads)) AS size,
               unnest(ARRAY(SELECT aioqueue.due_time(option) FROM unnest(options) AS option)) AS due_at
    ), scheduled AS (
        INSERT INTO aioqueue.scheduled_executions (job_id, scheduled_at, queue, priority)
        SELECT id, due_at, queue, priority FROM job WHERE due_at > moment
    )
    SELECT array_agg(id) AS ids, array_agg(task) AS tasks, array_agg(queue) AS queues,
           array_agg(priority) AS priorities, array_agg(size) AS sizes
    INTO ready FROM job WHERE (due_at > moment) IS NOT TRUE;
    IF ready.ids IS NOT NULL THEN
        PERFORM aioqueue.insert_runs(ready.ids, ready.tasks, ready.queues, ready.priorities, ready.sizes);
    END IF;
END $$;

-- Makes jobs ready, with one row for each run of ids that are alike in all else.
CREATE OR REPLACE FUNCTION aioqueue.insert_runs(
    ids bigint[], tasks text[], queues text[], priorities integer[], sizes integer[],
    turns double precision[] DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.ready_executions (first_id, last_id, ready_at, turn, priority, bytes, queue, task)
    SELECT lower(run), upper(run) - 1, clock_timestamp(), coalesce(turn, '-Infinity'), priority, bytes,
           queue, task
    FROM (
        SELECT unnest(range_agg(int8range(id, id + 1))) AS run, turn, priority, max(size) AS bytes,
               queue, task
        FROM (
            SELECT unnest(ids) AS id, unnest(tasks) COLLATE "C" AS task, unnest(queues) COLLATE "C" AS queue,
                   unnest(priorities) AS priority, unnest(sizes) AS size, unnest(turns) AS turn
        ) AS job
        GROUP BY aioqueue.block_of(id), turn, priority, queue, task
    ) AS runs
    ORDER BY 1;  -- as they will be claimed, so that neighbours share pages
END $$;

-- Blocks those of the jobs that have a gate ahead, and asks a dispatcher to look at their keys.
CREATE OR REPLACE FUNCTION aioqueue.insert_waiters(entrants aioqueue.entrant[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.blocked_executions (
        job_id, turn, rank, priority, bytes, gates_passed, may_drop, is_last_hurdle, key, queue, task,
        due_at)
    SELECT job_id, coalesce(turn, 0), rank, priority, bytes, gates_passed, may_drop, is_last_hurdle,
           gate_key, queue, task, due_at
    FROM unnest(entrants) WHERE gate_key IS NOT NULL;

    PERFORM aioqueue.request_admission(gate, min(task), priority, array_agg(gate_key))
    FROM (
        SELECT gate, gate_key, min(task) AS task, min(priority) AS priority
        FROM unnest(entrants) WHERE gate_key IS NOT NULL GROUP BY gate, gate_key
    ) AS waiting
    GROUP BY gate, priority;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.request_admission(gate text, task text, priority integer, keys text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    keys_per_row constant integer := 128;
BEGIN
    INSERT INTO aioqueue.pending_admissions (priority, gate, task, keys)
    SELECT priority, gate, task, array_agg(key)
    FROM unnest(keys) WITH ORDINALITY AS listed (key, n) GROUP BY (n - 1) / keys_per_row;
END $$;
