-- Moves claimed jobs on, by any outcome but a plain success. release_jobs must follow for `leavers`.
CREATE OR REPLACE FUNCTION aioqueue.apply_outcomes(
    holder bigint, outcomes aioqueue.outcome[],
    OUT leavers aioqueue.leaver[], OUT settled bigint[], OUT cancelled bigint[], OUT lowest_placed bigint,
    OUT has_handlers boolean
) LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    parts aioqueue.claim_part[];
    verdicts aioqueue.verdict[];
    placements aioqueue.placement[];
    suspensions aioqueue.outcome[];
    has_endings boolean;
    has_linked boolean;
    has_new_gates boolean;
BEGIN
    SELECT aioqueue.release_claims(holder, array_agg(job_id), array_agg(claim)) INTO parts
    FROM unnest(outcomes);

    SELECT array_agg(ROW(id, final.state, claimed_at, has_started, error, has_crashed, unjudged_crash,
                         result_error, rate_pause, errors_by_rule, queue, priority, on_failure,
                         awaited_steps)::aioqueue.verdict),
           array_agg(ROW(id, moment + make_interval(secs => delay), 0, (new_gates).may_drop)::aioqueue.placement)
               FILTER (WHERE final.state = 'waiting'),
           array_agg(id), array_agg(id) FILTER (WHERE final.state = 'cancelled'),
           min(id) FILTER (WHERE final.state = 'waiting' AND coalesce(delay, 0) = 0),
           array_agg(given) FILTER (WHERE final.state = 'suspended'),
           bool_or(final.state NOT IN ('waiting', 'suspended')), bool_or(linked), bool_or(NOT new_gates IS NULL)
    INTO verdicts, placements, settled, cancelled, lowest_placed, suspensions, has_endings, has_linked, has_new_gates
    FROM (SELECT unnest(ids) AS id, claim, claimed_at, linked, cancelling FROM unnest(parts)) AS held
    JOIN unnest(outcomes) AS given ON (given.job_id, given.claim) = (held.id, held.claim),
    LATERAL (
        SELECT CASE WHEN id = ANY (cancelling) AND state <> 'finished' THEN 'cancelled' ELSE state END AS state
    ) AS final;

    IF has_linked THEN
        leavers := ARRAY(
            -- A suspended job keeps the slot of an ordered limit.
            SELECT CASE WHEN state = 'suspended' AND (leaver).is_ordered
                        THEN jsonb_populate_record(leaver, '{"gate": null, "gate_key": null}') ELSE leaver END
            FROM (
                SELECT state, unnest(aioqueue.leavers_of(
                    array_agg(job_id), CASE WHEN state NOT IN ('waiting', 'suspended') THEN state END, has_started,
                    rate_pause)) AS leaver
                FROM unnest(verdicts) GROUP BY state, has_started, rate_pause
            ) AS leaving);
        PERFORM aioqueue.unstart_unique_jobs(array_agg(job_id)) FROM unnest(leavers)
        WHERE unique_key IS NOT NULL AND ending IS NULL AND has_started IS NOT TRUE HAVING count(*) > 0;
    END IF;
    PERFORM aioqueue.record_attempts(verdicts, moment);
    IF has_new_gates THEN
        PERFORM aioqueue.set_gates(job_id, new_gates) FROM unnest(outcomes)
        WHERE NOT new_gates IS NULL AND job_id = ANY (settled);
    END IF;
    IF placements IS NOT NULL THEN
        PERFORM aioqueue.place_jobs(placements);
    END IF;
    IF suspensions IS NOT NULL THEN
        PERFORM aioqueue.suspend_jobs(suspensions);
    END IF;
    IF has_endings THEN
        has_handlers := aioqueue.end_claimed_jobs(verdicts, moment);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.record_attempts(verdicts aioqueue.verdict[], moment timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    errors_kept constant integer := 10;
BEGIN
    UPDATE aioqueue.jobs AS job
    SET attempts_used = attempts_used + (error IS NOT NULL OR state = 'cancelled')::integer,
        errors = CASE WHEN error IS NULL THEN errors ELSE
            CASE WHEN jsonb_array_length(errors) >= errors_kept THEN errors - 0 ELSE coalesce(errors, '[]') END
            || (error || jsonb_build_object('attempt', attempts_used + 1, 'at', moment))
        END,
        crash = unjudged_crash,
        crashes = CASE WHEN has_crashed THEN coalesce(crashes, 0) + 1 WHEN unjudged_crash IS NOT NULL THEN crashes END,
        errors_by_rule = coalesce(verdict.errors_by_rule, job.errors_by_rule),
        queue = coalesce(verdict.queue, job.queue), priority = coalesce(verdict.priority, job.priority),
        step_count = nullif(steps, 0), awaited_steps = verdict.awaited_steps, expires_after = NULL
    FROM unnest(verdicts) AS verdict, LATERAL (SELECT count(*) AS steps FROM aioqueue.steps WHERE job_id = verdict.job_id) AS saved
    -- ANY, because the planner could meet a plain equality by reading the whole table.
    WHERE id = ANY (ARRAY[job_id])
      -- A job that was only put off must not wait for its row: a debounce may have it locked.
      AND (has_started OR error IS NOT NULL OR steps > 0 AND step_count IS NULL);
END $$;
