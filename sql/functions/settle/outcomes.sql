-- Moves claimed jobs on, by any outcome but a plain success. release_jobs must follow for `leavers`.
CREATE OR REPLACE FUNCTION aioqueue.apply_outcomes(
    holder bigint, outcomes aioqueue.outcome[],
    OUT leavers aioqueue.leaver[], OUT settled bigint[], OUT cancelled bigint[], OUT lowest_placed bigint
) LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    parts aioqueue.claim_part[];
    verdicts aioqueue.verdict[];
    placements aioqueue.placement[];
    has_linked boolean;
    has_new_gates boolean;
BEGIN
    SELECT aioqueue.release_claims(holder, array_agg(job_id), array_agg(claim)) INTO parts
    FROM unnest(outcomes);

    SELECT array_agg(ROW(id, final.state, claimed_at, has_started, error, has_crashed, unjudged_crash,
                         result_error, rate_pause)::aioqueue.verdict),
           array_agg(ROW(id, moment + make_interval(secs => delay), 0, (new_gates).may_drop)::aioqueue.placement)
               FILTER (WHERE final.state = 'waiting'),
           array_agg(id), array_agg(id) FILTER (WHERE final.state = 'cancelled'),
           min(id) FILTER (WHERE final.state = 'waiting' AND coalesce(delay, 0) = 0),
           bool_or(linked), bool_or((new_gates).gate IS NOT NULL)
    INTO verdicts, placements, settled, cancelled, lowest_placed, has_linked, has_new_gates
    FROM (SELECT unnest(ids) AS id, claim, claimed_at, linked, cancelling FROM unnest(parts)) AS held
    JOIN unnest(outcomes) AS given ON (given.job_id, given.claim) = (held.id, held.claim),
    LATERAL (
        SELECT CASE WHEN id = ANY (cancelling) AND state <> 'finished' THEN 'cancelled' ELSE state END AS state
    ) AS final;

    IF has_linked THEN
        leavers := ARRAY(
            SELECT unnest(aioqueue.leavers_of(array_agg(job_id), nullif(state, 'waiting'), has_started, rate_pause))
            FROM unnest(verdicts) GROUP BY state, has_started, rate_pause);
        PERFORM aioqueue.unstart_unique_jobs(array_agg(job_id)) FROM unnest(leavers)
        WHERE unique_key IS NOT NULL AND ending IS NULL AND has_started IS NOT TRUE HAVING count(*) > 0;
    END IF;
    PERFORM aioqueue.record_attempts(verdicts, moment);
    IF has_new_gates THEN
        PERFORM aioqueue.set_gates(job_id, new_gates) FROM unnest(outcomes)
        WHERE (new_gates).gate IS NOT NULL AND job_id = ANY (settled);
    END IF;
    IF placements IS NOT NULL THEN
        PERFORM aioqueue.place_jobs(placements);
    END IF;
    IF cardinality(verdicts) > coalesce(cardinality(placements), 0) THEN
        PERFORM aioqueue.end_claimed_jobs(verdicts, moment);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.record_attempts(verdicts aioqueue.verdict[], moment timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    errors_kept constant integer := 10;
BEGIN
    UPDATE aioqueue.jobs
    SET attempts_used = attempts_used + (error IS NOT NULL OR state = 'cancelled')::integer,
        errors = CASE WHEN error IS NULL THEN errors ELSE
            CASE WHEN jsonb_array_length(errors) >= errors_kept THEN errors - 0 ELSE coalesce(errors, '[]') END
            || (error || jsonb_build_object('attempt', attempts_used + 1, 'at', moment))
        END,
        crash = unjudged_crash,
        crashes = CASE WHEN has_crashed THEN coalesce(crashes, 0) + 1 WHEN unjudged_crash IS NOT NULL THEN crashes END
    FROM unnest(verdicts)
    -- ANY, because the planner could meet a plain equality by reading the whole table.
    WHERE id = ANY (ARRAY[job_id])
      -- A job that was only put off must not wait for its row: a debounce may have it locked.
      AND (has_started OR error IS NOT NULL);
END $$;

CREATE OR REPLACE FUNCTION aioqueue.end_claimed_jobs(verdicts aioqueue.verdict[], moment timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.failed_executions (job_id, started_at, failed_at, task, queue, error_type, error_message)
    SELECT job_id, claimed_at, moment, task, queue, error ->> 'type', error ->> 'message'
    FROM unnest(verdicts), LATERAL (SELECT task, queue FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job
    WHERE state = 'failed';

    INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state, result_error)
    SELECT job_id, claimed_at, moment, state, result_error
    FROM unnest(verdicts), LATERAL (SELECT FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job
    WHERE state NOT IN ('failed', 'waiting');
END $$;
