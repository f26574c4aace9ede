-- Suspends jobs that have left their claims, until one of their awaited steps is over.
CREATE OR REPLACE FUNCTION aioqueue.suspend_jobs(outcomes aioqueue.outcome[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    -- Those that wait for more than a time.
    watchful bigint[];
BEGIN
    WITH step AS MATERIALIZED (
        SELECT step.* FROM unnest(outcomes) AS outcome, unnest(awaited_steps) AS awaited, LATERAL (
            SELECT job_id, name, kind, started_at, saved_at, due_at, signals, keys FROM aioqueue.steps
            WHERE (job_id, name) = (outcome.job_id, awaited) LIMIT 1
        ) AS step
    ), waits AS (
        INSERT INTO aioqueue.signal_waits (job_id, since, due_at, signal, key, step)
        SELECT job_id, started_at, coalesce(due_at, 'infinity'), wanted.signal, wanted.key, name
        FROM step, unnest(signals, keys) AS wanted (signal, key) WHERE saved_at IS NULL
    ), suspended AS (
        INSERT INTO aioqueue.suspended_executions (job_id, suspended_at, due_at, gates_passed, may_drop, queue, steps)
        SELECT job_id, moment, due_at, (is_ordered IS TRUE)::integer, false, queue, steps
        FROM (
            SELECT job_id, min(coalesce(saved_at, due_at)) AS due_at, array_agg(name) AS steps FROM step GROUP BY job_id
        ) AS awaited,
        LATERAL (SELECT queue, is_ordered FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job
    )
    SELECT array_agg(DISTINCT job_id) INTO watchful FROM step WHERE kind <> 'sleep';
    PERFORM aioqueue.leave_notice('suspended', watchful);
END $$;

-- Takes jobs whose rows are locked out of suspension, and returns those rows.
CREATE OR REPLACE FUNCTION aioqueue.unsuspend(ids bigint[]) RETURNS SETOF aioqueue.suspended_executions
LANGUAGE plpgsql AS $$
BEGIN
    IF ids <> '{}' THEN
        DELETE FROM aioqueue.signal_waits WHERE job_id = ANY (ids);
        RETURN QUERY DELETE FROM aioqueue.suspended_executions WHERE job_id = ANY (ids) RETURNING *;
    END IF;
END $$;

-- When resume_jobs next has something to do.
CREATE OR REPLACE FUNCTION aioqueue.next_resumption() RETURNS TABLE (due_at timestamptz) LANGUAGE sql STABLE AS $$
    SELECT least(
        (SELECT due_at FROM aioqueue.suspended_executions WHERE due_at IS NOT NULL AND steps IS NOT NULL
         ORDER BY due_at LIMIT 1),
        (SELECT sent_at FROM aioqueue.signals WHERE is_new ORDER BY id LIMIT 1),
        (SELECT due_at FROM aioqueue.first_notice('suspended')),
        (SELECT due_at FROM aioqueue.first_notice('prerequisite')),
        (SELECT due_at FROM aioqueue.first_notice('abandoned')))
$$;

-- A dispatcher's step: moves on the suspended jobs whose wait is over. One dispatcher at a time does it,
-- so that each sees what the last has done. Returns whether there was anything to do.
CREATE OR REPLACE FUNCTION aioqueue.resume_jobs(most integer) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    has_abandoned boolean;
    suspended bigint[];
    prerequisites bigint[];
    delivery record;
    resumed bigint[];
BEGIN
    IF NOT pg_try_advisory_xact_lock(aioqueue.lock_id('suspended_executions')) THEN
        RETURN false;
    END IF;
    has_abandoned := aioqueue.follow_up_abandoned(most);
    suspended := aioqueue.take_notices('suspended', most);
    prerequisites := aioqueue.take_notices('prerequisite', most);

    delivery := aioqueue.deliver_signals(suspended, most);
    resumed := delivery.receivers || ARRAY(
        SELECT job_id FROM aioqueue.suspended_executions WHERE due_at <= now() AND steps IS NOT NULL
        ORDER BY due_at LIMIT most);
    IF suspended IS NOT NULL THEN
        resumed := resumed || aioqueue.parents_to_resume(suspended);
    END IF;
    IF prerequisites IS NOT NULL THEN
        resumed := resumed || aioqueue.check_prerequisites(prerequisites, most);
    END IF;
    IF resumed <> '{}' THEN
        PERFORM aioqueue.place_resumed_jobs(resumed);
    END IF;
    RETURN has_abandoned OR delivery.has_new_signals OR resumed <> '{}' OR num_nonnulls(suspended, prerequisites) > 0;
END $$;

-- The part of resume_jobs that a sender does in its own transaction, which spares a signal two round trips.
CREATE OR REPLACE FUNCTION aioqueue.deliver_at_once(most integer) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    receivers bigint[];
BEGIN
    IF pg_try_advisory_xact_lock(aioqueue.lock_id('suspended_executions')) THEN
        receivers := (aioqueue.deliver_signals(NULL, most)).receivers;
    END IF;
    IF receivers <> '{}' THEN
        PERFORM aioqueue.place_resumed_jobs(receivers);
    END IF;
END $$;

-- Those of the jobs that are suspended for a step whose children have all ended.
CREATE OR REPLACE FUNCTION aioqueue.parents_to_resume(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT job_id FROM aioqueue.suspended_executions AS job, unnest(steps) AS awaited
        WHERE job_id = ANY (ids)
          AND (SELECT kind = 'children' FROM aioqueue.steps WHERE (job_id, name) = (job.job_id, awaited))
          AND (SELECT true FROM aioqueue.children WHERE (parent_id, step) = (job.job_id, awaited) AND ending IS NULL
               ORDER BY task LIMIT 1) IS NULL);
END $$;

CREATE OR REPLACE FUNCTION aioqueue.place_resumed_jobs(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Waits for one that is being withdrawn, since that may yet roll back.
    locked constant bigint[] := ARRAY(
        SELECT job_id FROM aioqueue.suspended_executions WHERE job_id = ANY (ids) FOR UPDATE);
    placements aioqueue.placement[];
    dependents bigint[];
BEGIN
    SELECT array_agg(ROW(job_id, CASE WHEN steps IS NULL THEN due_at END, gates_passed, may_drop)::aioqueue.placement),
           array_agg(job_id) FILTER (WHERE steps IS NULL)
    INTO placements, dependents FROM aioqueue.unsuspend(locked);
    IF dependents IS NOT NULL THEN
        -- Only now are they due. A row that is locked is being debounced, which does the same.
        UPDATE aioqueue.jobs SET scheduled_at = greatest(scheduled_at, now()) WHERE id = ANY (ARRAY(
            SELECT id FROM aioqueue.jobs WHERE id = ANY (dependents) AND expires_after IS NOT NULL
            FOR NO KEY UPDATE SKIP LOCKED));
        PERFORM aioqueue.watch_expiry(dependents);
    END IF;
    PERFORM aioqueue.place_jobs(placements);
END $$;

-- Cancels what depends on jobs that were cancelled, discarded or deleted. Their notices stay until that is
-- done, since clearing goes by them. Returns whether there were any.
CREATE OR REPLACE FUNCTION aioqueue.follow_up_abandoned(most integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    due constant record := aioqueue.due_notices('abandoned', most, clock_timestamp());
    dependents bigint[];
BEGIN
    IF due.ids IS NULL THEN
        RETURN false;
    END IF;
    dependents := aioqueue.close_dependencies(due.ids, 'abandoned', most);
    PERFORM aioqueue.request_cancellations(dependents);
    IF aioqueue.abandon_children(due.ids, most) AND cardinality(dependents) < most THEN
        DELETE FROM aioqueue.notices WHERE ctid = ANY (due.row_ids);
    END IF;
    RETURN true;
END $$;
