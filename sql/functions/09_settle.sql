-- Deletes jobs whose execution rows are already gone, sparing the cascade its search.
CREATE OR REPLACE FUNCTION aioqueue.delete_bare_jobs(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('aioqueue_cascade.skip', 'on', true);
    WITH ticks AS (DELETE FROM aioqueue.recurring_executions WHERE job_id = ANY (ids))
    DELETE FROM aioqueue.jobs WHERE id = ANY (ids);
    PERFORM set_config('aioqueue_cascade.skip', '', true);
END $$;

CREATE OR REPLACE FUNCTION aioqueue.is_known(task text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM aioqueue.processes WHERE task = ANY (tasks))
$$;

-- Moves claimed jobs on, by any outcome but a plain success. `outcomes` is {job id: outcome}:
--   claim    the claim that is being settled; an outcome for any other is ignored
--   state    failed, discarded, cancelled, finished, or waiting (to run again after `delay`)
--   error    what it raised, which uses an attempt
--   ran      whether its task was called
--   gates    the gates that the worker's code gives it, or [] for none
--   unknown  for how many seconds it may wait for a worker that knows its task, with `crash`
--   result_error  why the result of a finished job is missing
CREATE OR REPLACE FUNCTION aioqueue.apply_outcomes(holder bigint, outcomes jsonb)
RETURNS aioqueue.departure[] LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    errors_kept constant integer := 10;
    departures aioqueue.departure[];
    waiting bigint[];
    due_times timestamptz[];
BEGIN
    WITH released AS (
        DELETE FROM aioqueue.claimed_executions
        WHERE job_id = ANY (ARRAY(SELECT jsonb_object_keys(outcomes)::bigint))
          AND process_id = holder AND claim = (outcomes -> job_id::text -> 'claim')::bigint
        RETURNING job_id, claimed_at, linked, cancelling, outcomes -> job_id::text AS outcome
    ), recorded AS (
        UPDATE aioqueue.jobs AS job
        SET (attempts_used, errors, gates, unknown_since, crash) = (
            SELECT attempts_used + (outcome ? 'error' OR (outcome ? 'ran' AND
                                    outcome ->> 'state' = 'cancelled'))::integer,
                   CASE WHEN NOT outcome ? 'error' THEN errors ELSE
                       CASE WHEN jsonb_array_length(errors) >= errors_kept THEN errors - 0
                            ELSE coalesce(errors, '[]') END
                       || (outcome -> 'error'
                           || jsonb_build_object('attempt', attempts_used + 1, 'at', moment))
                   END,
                   -- Having come this far, a job is never again dropped as a conflict.
                   CASE WHEN outcome ? 'gates' THEN nullif(outcome -> 'gates', '[]')
                        ELSE gates #- '{0,discard}' END,
                   CASE WHEN outcome ? 'unknown' AND NOT aioqueue.is_known(task)
                        THEN coalesce(unknown_since, moment) END,
                   CASE WHEN outcome ? 'unknown' THEN coalesce(outcome -> 'crash', crash) END
            FROM (SELECT outcomes -> job.id::text AS outcome) AS given)
        WHERE id = ANY (ARRAY(
            SELECT job_id FROM released
            -- A job that was only put off must not wait for its row: a debounce may have it locked.
            WHERE outcome ?| '{error,ran,gates,unknown}' OR (
                SELECT true FROM aioqueue.jobs WHERE id = job_id AND gates -> 0 ? 'discard'
                FOR NO KEY UPDATE SKIP LOCKED)))
        RETURNING id
    ), settled AS (
        SELECT released.*, job.*,
               CASE WHEN cancelling AND outcome ->> 'state' <> 'finished'
                    THEN 'cancelled' ELSE outcome ->> 'state' END AS state
        FROM released, LATERAL (
            SELECT task, queue, gates, unique_key, batch_id, unknown_since, attempts_used
            FROM aioqueue.jobs WHERE id = job_id LIMIT 1
        ) AS job
        -- Not a job that someone is deleting: both ways wait for its row, and then find none.
        WHERE CASE WHEN job_id IN (TABLE recorded) THEN true
                   ELSE (SELECT true FROM aioqueue.jobs WHERE id = job_id FOR KEY SHARE) END
    ), unstarted AS (
        -- A job that goes back without having run is still waiting, as far as its key goes.
        UPDATE aioqueue.unique_keys SET started = false WHERE key = ANY (ARRAY(
            SELECT taken.key FROM settled, LATERAL (
                SELECT key FROM aioqueue.unique_keys
                WHERE key = unique_key AND job_id = settled.job_id AND started AND NOT until_end
                FOR UPDATE SKIP LOCKED
            ) AS taken
            WHERE unique_key IS NOT NULL AND state = 'waiting' AND NOT outcome ? 'ran'
              AND attempts_used = 0))
    ), failed AS (
        INSERT INTO aioqueue.failed_executions
        SELECT job_id, claimed_at, moment, task, queue, outcome #>> '{error,type}',
               outcome #>> '{error,message}'
        FROM settled WHERE state = 'failed'
    ), finished AS (
        INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state, result_error)
        SELECT job_id, claimed_at, moment, state, outcome ->> 'result_error'
        FROM settled WHERE state NOT IN ('failed', 'waiting')
    ), parked AS (
        INSERT INTO aioqueue.scheduled_executions (job_id, scheduled_at, queue, awaited_task)
        SELECT job_id, coalesce(CASE WHEN NOT aioqueue.is_known(task) THEN unknown_since END, moment)
                       + make_interval(secs => (outcome -> 'unknown')::double precision),
               queue, task
        FROM settled WHERE state = 'waiting' AND outcome ? 'unknown'
    )
    SELECT array_agg((job_id, gates, unique_key, batch_id, nullif(state, 'waiting'))::aioqueue.departure)
               FILTER (WHERE linked),
           array_agg(job_id) FILTER (WHERE state = 'waiting' AND NOT outcome ? 'unknown'),
           array_agg(moment + make_interval(secs => (outcome -> 'delay')::double precision))
               FILTER (WHERE state = 'waiting' AND NOT outcome ? 'unknown')
    INTO departures, waiting, due_times
    FROM settled;

    IF waiting IS NOT NULL THEN
        PERFORM aioqueue.place_jobs(waiting, due_times);
    END IF;
    RETURN departures;
END $$;

-- Records what became of a process's claims, and ignores those it no longer holds, so it is
-- safe to repeat. Returns the lowest id that the freed slots made ready. `report` holds:
--   finished, claims   the ids of the jobs that succeeded, and the claims they were taken under
--   results            {job id: result as JSON text}
--   outcomes           see apply_outcomes
--   started            the ids of running jobs whose rate slots can begin to cool
CREATE OR REPLACE FUNCTION aioqueue.settle(
    holder bigint, finished bigint[], claims bigint[], report jsonb, keep_finished boolean
) RETURNS bigint LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    results constant jsonb := report -> 'results';
    outcomes constant jsonb := report -> 'outcomes';
    succeeded bigint[];
    starters bigint[];
    departures aioqueue.departure[];
    keys text[] := '{}';
    changes jsonb := '{}';
BEGIN
    IF finished <> '{}' THEN
        WITH released AS (
            DELETE FROM aioqueue.claimed_executions
            WHERE job_id = ANY (finished) AND process_id = holder AND claim = ANY (claims)
            RETURNING job_id, claimed_at, linked
        ), kept AS (
            INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state, result)
            SELECT job_id, claimed_at, moment, 'finished',
                   CASE WHEN results IS NOT NULL THEN (results ->> job_id::text)::json END
            FROM released WHERE keep_finished
        )
        SELECT array_agg(job_id) FILTER (WHERE NOT keep_finished),
               array_agg(job_id) FILTER (WHERE linked)
        INTO succeeded, starters FROM released;
    END IF;
    IF starters IS NOT NULL THEN
        departures := ARRAY(
            SELECT (id, gates, unique_key, batch_id, 'finished')::aioqueue.departure
            FROM aioqueue.jobs AS job
            -- Deleting a member counts it too. All else that a departure does is safe to repeat.
            WHERE id = ANY (starters) AND (batch_id IS NULL OR (
                SELECT true FROM aioqueue.jobs WHERE id = job.id FOR KEY SHARE)));
    END IF;
    IF succeeded IS NOT NULL THEN
        PERFORM aioqueue.delete_bare_jobs(succeeded);
    END IF;

    IF report ? 'started' THEN
        SELECT starters || array_agg(job_id), coalesce(array_agg(gate ->> 'key'), '{}')
        INTO starters, keys
        FROM aioqueue.claimed_executions,
             jsonb_array_elements((SELECT gates FROM aioqueue.jobs WHERE id = job_id)) AS gate
        WHERE job_id = ANY (ARRAY(SELECT jsonb_array_elements(report -> 'started')::bigint))
          AND process_id = holder AND gate ? 'period';
    END IF;
    IF outcomes IS NOT NULL THEN
        departures := departures || aioqueue.apply_outcomes(holder, outcomes);
        starters := starters || ARRAY(
            SELECT job_id FROM unnest(departures) WHERE outcomes -> job_id::text ? 'ran');
        SELECT coalesce(jsonb_object_agg(gate ->> 'key', gate), '{}') INTO changes
        FROM jsonb_path_query(outcomes, '$.*.gates[*]') AS gate;
    END IF;

    IF departures IS NULL AND starters IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN aioqueue.release_links(departures, coalesce(starters, '{}'), keys, changes);
END $$;
