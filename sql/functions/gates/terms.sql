-- Records the tasks that a process can run, those that it leaves to others, and their gates' terms.
CREATE OR REPLACE FUNCTION aioqueue.declare_tasks(
    declarer bigint, own_tasks text[], others_tasks text[], terms json
) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    declared constant aioqueue.gate_terms[] := ARRAY(
        SELECT gate FROM json_populate_recordset(NULL::aioqueue.gate_terms, terms) AS gate);
BEGIN
    PERFORM pg_advisory_xact_lock(aioqueue.lock_id('gates'));
    UPDATE aioqueue.processes SET tasks = own_tasks, remote_tasks = others_tasks WHERE id = declarer;
    DELETE FROM aioqueue.unknown_tasks WHERE task = ANY (own_tasks || others_tasks);

    INSERT INTO aioqueue.gates AS gate (name, size, period, task, revisited_key)
    SELECT name, size, make_interval(secs => period), task, '' FROM unnest(declared)
    ON CONFLICT (name) DO UPDATE
    SET size = excluded.size, period = excluded.period, revisited_key = ''
    WHERE gate.size IS NULL;

    -- Beyond that, only code that runs the jobs has a say.
    DELETE FROM aioqueue.gate_declarations WHERE process_id = declarer;
    INSERT INTO aioqueue.gate_declarations (gate, process_id, size, period)
    SELECT name, declarer, size, make_interval(secs => period) FROM unnest(declared)
    WHERE task = ANY (own_tasks);
    PERFORM aioqueue.reconcile_gates();
END $$;

-- The gates whose terms are not what the live workers say. The strictest of those prevails. A gate
-- that a worker's task has lost is opened wide, and one that no worker knows of stays as it is.
CREATE OR REPLACE FUNCTION aioqueue.outdated_gates()
RETURNS TABLE (name text, size integer, period interval) LANGUAGE sql STABLE AS $$
    SELECT gate.name, coalesce(declared.size, 10000), declared.period
    FROM aioqueue.gates AS gate, LATERAL (
        SELECT min(size) AS size, max(period) AS period FROM aioqueue.gate_declarations
        WHERE gate_declarations.gate = gate.name
          AND process_id = ANY (ARRAY(SELECT id FROM aioqueue.processes))
    ) AS declared
    WHERE (coalesce(declared.size, 10000), declared.period) IS DISTINCT FROM (gate.size, gate.period)
      AND (declared.size IS NOT NULL OR gate.task IN (SELECT unnest(tasks) FROM aioqueue.processes))
$$;

-- The one way that terms change. Returns whether any did.
CREATE OR REPLACE FUNCTION aioqueue.reconcile_gates() RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM aioqueue.outdated_gates()) THEN
        RETURN false;
    END IF;
    -- Waits for the dispatchers' steps, so that the revisit sees every key that they have admitted to.
    PERFORM pg_advisory_xact_lock(aioqueue.lock_id('gates'));
    UPDATE aioqueue.gates AS gate
    SET size = wanted.size, period = wanted.period, revisited_key = '',
        has_narrowed = has_narrowed OR (wanted.size < gate.size) IS TRUE
    FROM aioqueue.outdated_gates() AS wanted WHERE gate.name = wanted.name;
    RETURN true;
END $$;

-- Asks for an admission at the next keys of a gate whose terms have changed.
CREATE OR REPLACE FUNCTION aioqueue.revisit_keys(most integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    changed aioqueue.gates;
    keys text[];
    last_key text;
BEGIN
    SELECT * INTO changed FROM aioqueue.gates WHERE revisited_key IS NOT NULL
    LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    SELECT array_agg(key) FILTER (WHERE gate = changed.name), CASE WHEN count(*) = most THEN max(key) END
    INTO keys, last_key
    FROM (
        SELECT key, gate FROM aioqueue.semaphores WHERE key > changed.revisited_key ORDER BY key LIMIT most
    ) AS next_keys;
    PERFORM aioqueue.request_admission(changed.name, changed.task, 0, keys);
    UPDATE aioqueue.gates SET revisited_key = last_key WHERE name = changed.name;
    RETURN true;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.set_gates(job_id bigint, options aioqueue.job_options)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE aioqueue.jobs
    SET gate = options.gate, gate_key = options.gate_key, next_gate = options.next_gate,
        next_gate_key = options.next_gate_key, is_ordered = options.is_ordered,
        fair_key = options.fair_key, fair_weight = options.fair_weight, chunk_group = options.chunk_group,
        chunk_size = options.chunk_size, chunk_within = make_interval(secs => options.chunk_within)
    WHERE id = job_id;
END $$;
