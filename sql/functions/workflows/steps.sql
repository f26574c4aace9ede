-- The steps of running jobs. Each list of jobs comes with the claims that they were taken under, and
-- each function is safe to repeat.

-- Those of the jobs that the holder no longer has. The others stay its own until the transaction ends.
CREATE OR REPLACE FUNCTION aioqueue.lost_claims(holder bigint, job_ids bigint[], claims bigint[])
RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    -- Keeps out settle_for, the only way for another process to take them.
    PERFORM pg_advisory_xact_lock_shared(aioqueue.lock_id('claimed_executions', holder));
    IF NOT EXISTS (SELECT FROM aioqueue.processes WHERE id = holder) THEN
        RETURN job_ids;
    END IF;
    RETURN ARRAY(
        SELECT id FROM (SELECT unnest(job_ids) AS id, unnest(claims) AS serial) AS job
        WHERE (SELECT id = ANY (ids) FROM aioqueue.claimed_executions
               WHERE (block, process_id, claim) = (aioqueue.block_of(id), holder, serial)) IS NOT TRUE);
END $$;

-- Saves steps that ran for `seconds`. Only a cursor's value is ever replaced. The texts are lists, for
-- `split`. Returns the jobs that saved nothing, as they are lost.
CREATE OR REPLACE FUNCTION aioqueue.save_steps(
    holder bigint, job_ids bigint[], claims bigint[], names text, kinds text, seconds double precision[],
    payloads text
) RETURNS bigint[] LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    lost constant bigint[] := aioqueue.lost_claims(holder, job_ids, claims);
    moment constant timestamptz := clock_timestamp();
BEGIN
    INSERT INTO aioqueue.steps AS saved (job_id, started_at, saved_at, kind, name, value)
    SELECT id, moment - make_interval(secs => duration), moment, kind, name, payload::json
    FROM (
        SELECT unnest(job_ids) AS id, unnest(aioqueue.split(names)) AS name, unnest(aioqueue.split(kinds)) AS kind,
               unnest(seconds) AS duration, unnest(aioqueue.split(payloads)) AS payload
    ) AS step
    WHERE id <> ALL (lost)
    ON CONFLICT (job_id, name) DO UPDATE SET value = excluded.value, saved_at = moment
    WHERE saved.kind = 'cursor';
    RETURN lost;
END $$;

-- Saves a step in the caller's transaction. The key of `steps` makes a second run wait for that to end,
-- so no claim is locked. `is_first` is null if the job is lost.
CREATE OR REPLACE FUNCTION aioqueue.save_step_once(
    holder bigint, job bigint, serial bigint, step text, OUT is_first boolean, OUT has_old_snapshot boolean
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    has_old_snapshot := current_setting('transaction_isolation') IN ('repeatable read', 'serializable');
    IF EXISTS (SELECT FROM aioqueue.processes WHERE id = holder)
       AND EXISTS (SELECT FROM aioqueue.claim_of(job) WHERE (process_id, claim) = (holder, serial)) THEN
        INSERT INTO aioqueue.steps (job_id, started_at, saved_at, kind, name)
        VALUES (job, clock_timestamp(), clock_timestamp(), 'once', step) ON CONFLICT DO NOTHING;
        is_first := FOUND;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.answer_of(step aioqueue.steps) RETURNS aioqueue.step_answer
LANGUAGE sql STABLE AS $$
    SELECT step.job_id, step.name, step.kind, step.saved_at IS NOT NULL, step.signal,
           CASE WHEN pg_column_size(step.value) <= 1000 AND pg_column_compression(step.value) IS NULL
                THEN step.value::text END,
           pg_column_size(step.value) > 1000 OR pg_column_compression(step.value) IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION aioqueue.read_steps(job_ids bigint[]) RETURNS SETOF aioqueue.step_answer
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT answer.* FROM aioqueue.steps AS step, aioqueue.answer_of(step) AS answer
    WHERE step.job_id = ANY (job_ids);
END $$;

-- Begins the steps that have not begun, and saves those that are over. `requests` is a list of
-- awaited_step. A lost job's steps get no answer.
CREATE OR REPLACE FUNCTION aioqueue.await_steps(holder bigint, requests json)
RETURNS SETOF aioqueue.step_answer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    awaited constant aioqueue.awaited_step[] := ARRAY(
        SELECT step FROM json_populate_recordset(NULL::aioqueue.awaited_step, requests) AS step);
    lost constant bigint[] := (
        SELECT aioqueue.lost_claims(holder, array_agg(job_id), array_agg(claim)) FROM unnest(awaited));
    moment constant timestamptz := clock_timestamp();
    step aioqueue.steps;
BEGIN
    -- A wait keeps its time, but is for the signals that today's code names.
    INSERT INTO aioqueue.steps AS begun (job_id, started_at, due_at, kind, name, signals, keys)
    SELECT job_id, moment, coalesce(due_at, moment + make_interval(secs => delay)), kind, name, signals, keys
    FROM unnest(awaited) WHERE job_id <> ALL (lost)
    ON CONFLICT (job_id, name) DO UPDATE SET signals = excluded.signals, keys = excluded.keys
    WHERE begun.saved_at IS NULL AND (begun.signals, begun.keys) <> (excluded.signals, excluded.keys);

    FOR step IN
        SELECT begun.* FROM unnest(awaited) AS asked, LATERAL (
            SELECT * FROM aioqueue.steps WHERE (job_id, name) = (asked.job_id, asked.name) LIMIT 1
        ) AS begun
        WHERE asked.job_id <> ALL (lost)
    LOOP
        IF step.saved_at IS NULL THEN
            step := CASE step.kind WHEN 'wait' THEN aioqueue.receive_signal(step)
                                   WHEN 'children' THEN aioqueue.collect_children(step) ELSE step END;
        END IF;
        IF step.saved_at IS NULL AND step.due_at <= moment THEN
            UPDATE aioqueue.steps SET saved_at = moment WHERE (job_id, name) = (step.job_id, step.name)
            RETURNING * INTO step;
        END IF;
        RETURN NEXT aioqueue.answer_of(step);
    END LOOP;
END $$;

-- Deletes a failed job's step, and those that began after it. False if it has no such step.
CREATE OR REPLACE FUNCTION aioqueue.forget_steps(job_id bigint, from_step text) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    job constant bigint := job_id;
    forgotten text[];
BEGIN
    WITH step AS (
        DELETE FROM aioqueue.steps WHERE steps.job_id = job AND started_at >= (
            SELECT started_at FROM aioqueue.steps WHERE (steps.job_id, name) = (job, from_step))
        RETURNING name
    )
    SELECT array_agg(name) INTO forgotten FROM step;

    PERFORM aioqueue.request_cancellations(array_agg(child_id)) FROM aioqueue.children
    WHERE parent_id = job AND step = ANY (forgotten) AND ending IS NULL;
    DELETE FROM aioqueue.children WHERE parent_id = job AND step = ANY (forgotten);
    RETURN forgotten IS NOT NULL;
END $$;
