-- Moves claimed jobs on, by any outcome but a plain success. release_jobs must follow for `leavers`.
CREATE OR REPLACE FUNCTION aioqueue.apply_outcomes(
    holder bigint, outcomes aioqueue.outcome[],
    OUT leavers aioqueue.leaver[], OUT settled bigint[], OUT cancelled bigint[], OUT lowest_placed bigint
) LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    parts aioqueue.claim_part[];
    released record;
    outcome aioqueue.outcome;
    placements aioqueue.placement[];
    unstarted bigint[];
BEGIN
    SELECT aioqueue.release_claims(holder, array_agg(job_id), array_agg(claim)) INTO parts
    FROM unnest(outcomes);

    FOR released IN
        SELECT given, claimed_at, linked, id = ANY (cancelling) AS is_cancelling
        FROM (SELECT unnest(ids) AS id, claim, claimed_at, linked, cancelling FROM unnest(parts)) AS held
        JOIN unnest(outcomes) AS given ON (given.job_id, given.claim) = (held.id, held.claim)
        ORDER BY id
    LOOP
        outcome := released.given;
        settled := array_append(settled, outcome.job_id);
        IF released.is_cancelling AND outcome.state <> 'finished' THEN
            outcome.state := 'cancelled';
            cancelled := array_append(cancelled, outcome.job_id);
        END IF;
        IF released.linked THEN
            leavers := leavers || aioqueue.leavers_of(
                ARRAY[outcome.job_id], nullif(outcome.state, 'waiting'), outcome.has_started,
                outcome.rate_pause);
        END IF;

        -- A job that was only put off must not wait for its row: a debounce may have it locked.
        IF outcome.has_started OR outcome.error IS NOT NULL THEN
            PERFORM aioqueue.record_attempt(outcome, moment);
        ELSIF released.linked AND outcome.state = 'waiting' THEN
            unstarted := array_append(unstarted, outcome.job_id);
        END IF;
        IF (outcome.new_gates).gate IS NOT NULL THEN
            PERFORM aioqueue.set_gates(outcome.job_id, outcome.new_gates);
        END IF;

        IF outcome.state = 'waiting' THEN
            placements := array_append(placements, ROW(
                outcome.job_id, moment + make_interval(secs => outcome.delay), 0,
                (outcome.new_gates).may_drop)::aioqueue.placement);
            lowest_placed := least(
                lowest_placed, CASE WHEN coalesce(outcome.delay, 0) = 0 THEN outcome.job_id END);
        ELSE
            PERFORM aioqueue.end_claimed_job(outcome, released.claimed_at, moment);
        END IF;
    END LOOP;

    IF unstarted IS NOT NULL THEN
        PERFORM aioqueue.unstart_unique_jobs(unstarted);
    END IF;
    IF placements IS NOT NULL THEN
        PERFORM aioqueue.place_jobs(placements);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.record_attempt(outcome aioqueue.outcome, moment timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    errors_kept constant integer := 10;
BEGIN
    UPDATE aioqueue.jobs
    SET attempts_used = attempts_used + (outcome.error IS NOT NULL OR outcome.state = 'cancelled')::integer,
        errors = CASE WHEN outcome.error IS NULL THEN errors ELSE
            CASE WHEN jsonb_array_length(errors) >= errors_kept THEN errors - 0 ELSE coalesce(errors, '[]') END
            || (outcome.error || jsonb_build_object('attempt', attempts_used + 1, 'at', moment))
        END,
        crash = outcome.unjudged_crash,
        crashes = CASE WHEN outcome.has_crashed THEN coalesce(crashes, 0) + 1
                       WHEN outcome.unjudged_crash IS NOT NULL THEN crashes END
    WHERE id = outcome.job_id;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.end_claimed_job(
    outcome aioqueue.outcome, claimed_at timestamptz, moment timestamptz
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF outcome.state = 'failed' THEN
        INSERT INTO aioqueue.failed_executions (
            job_id, started_at, failed_at, task, queue, error_type, error_message)
        SELECT id, claimed_at, moment, task, queue, outcome.error ->> 'type', outcome.error ->> 'message'
        FROM aioqueue.jobs WHERE id = outcome.job_id;
    ELSE
        INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state, result_error)
        SELECT id, claimed_at, moment, outcome.state, outcome.result_error
        FROM aioqueue.jobs WHERE id = outcome.job_id;
    END IF;
END $$;
