-- Records what became of a process's claims, and ignores those that it no longer holds, so it is safe
-- to repeat. Each list of jobs comes with the claims that they were taken under.
--   finished   succeeded, some of them with `results`
--   outcomes   a list of aioqueue.outcome, for all the others
--   started    are still running, and their rates' slots can begin to cool
-- Returns the lowest id that it made ready, the jobs that ended as cancelled, and whether other jobs were
-- waiting for a success or, as its handlers, for a failure.
CREATE OR REPLACE FUNCTION aioqueue.settle_jobs(
    holder bigint, finished bigint[], finished_claims bigint[], result_ids bigint[], results text[],
    outcomes json, started bigint[], started_claims bigint[], keeps_finished boolean,
    OUT lowest_placed bigint, OUT cancelled bigint[], OUT was_awaited boolean
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    leavers aioqueue.leaver[];
    applied record;
BEGIN
    -- Keeps out settle_for, which locks jobs before their claims. Plain successes lock no job.
    IF outcomes IS NOT NULL OR NOT keeps_finished THEN
        PERFORM pg_advisory_xact_lock_shared(aioqueue.lock_id('claimed_executions', holder));
    END IF;
    IF finished <> '{}' THEN
        applied := aioqueue.finish_jobs(
            aioqueue.release_claims(holder, finished, finished_claims), result_ids, results, keeps_finished);
        leavers := applied.leavers;
        was_awaited := applied.was_awaited;
    END IF;
    IF outcomes IS NOT NULL THEN
        applied := aioqueue.apply_outcomes(holder, ARRAY(
            SELECT outcome FROM json_populate_recordset(NULL::aioqueue.outcome, outcomes) AS outcome));
        leavers := leavers || applied.leavers;
        lowest_placed := applied.lowest_placed;
        cancelled := applied.cancelled;
        was_awaited := was_awaited OR applied.has_handlers;
    END IF;
    IF started <> '{}' THEN
        leavers := leavers || aioqueue.rate_leavers(holder, started, started_claims);
    END IF;
    IF leavers <> '{}' THEN
        lowest_placed := least(lowest_placed, aioqueue.release_jobs(leavers));
    END IF;
END $$;

-- Takes jobs out of the claims that still hold them, and returns those.
CREATE OR REPLACE FUNCTION aioqueue.release_claims(holder bigint, job_ids bigint[], claims bigint[])
RETURNS aioqueue.claim_part[] LANGUAGE plpgsql AS $$
DECLARE
    parts aioqueue.claim_part[];
    emptied tid[];
BEGIN
    SELECT array_agg(ROW(block, claim, claimed_at, linked, row_id, is_whole, released, cancelling)
                     ::aioqueue.claim_part),
           array_agg(row_id) FILTER (WHERE is_whole)
    INTO parts, emptied
    FROM (
        SELECT aioqueue.block_of(id) AS block, claim, array_agg(id) AS ids
        FROM (SELECT unnest(job_ids) AS id, unnest(claims) AS claim) AS job GROUP BY 1, 2 ORDER BY 1, 2
    ) AS given,
    LATERAL (
        SELECT ctid AS row_id, claimed_at, cancelling, ids <@ given.ids AS is_whole,
               -- A job does not know that others have come to depend on it.
               linked OR (SELECT true FROM aioqueue.dependencies
                          WHERE prerequisite_id BETWEEN block * 64 AND block * 64 + 63 AND ending IS NULL
                          ORDER BY prerequisite_id LIMIT 1) IS NOT NULL AS linked,
               CASE WHEN given.ids <@ ids THEN given.ids
                    ELSE ARRAY(SELECT id FROM unnest(ids) AS id WHERE id = ANY (given.ids)) END AS released
        FROM aioqueue.claimed_executions
        WHERE (block, process_id, claim) = (given.block, holder, given.claim) AND ids && given.ids
        FOR UPDATE
    ) AS held;

    IF emptied IS NOT NULL THEN
        DELETE FROM aioqueue.claimed_executions WHERE ctid = ANY (emptied);
    END IF;
    IF cardinality(parts) > coalesce(cardinality(emptied), 0) THEN
        UPDATE aioqueue.claimed_executions AS claimed
        SET ids = ARRAY(SELECT id FROM unnest(claimed.ids) AS id WHERE id <> ALL (part.ids))
        FROM unnest(parts) AS part WHERE claimed.ctid = part.row_id AND NOT is_whole;
    END IF;
    RETURN parts;
END $$;

-- Records successes, or deletes their jobs. Returns those that hold something.
CREATE OR REPLACE FUNCTION aioqueue.finish_jobs(
    parts aioqueue.claim_part[], result_ids bigint[], results text[], keeps_finished boolean,
    OUT leavers aioqueue.leaver[], OUT was_awaited boolean
) LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    part aioqueue.claim_part;
    linked_ids bigint[];
BEGIN
    FOREACH part IN ARRAY coalesce(parts, '{}') LOOP
        linked_ids := CASE WHEN part.linked THEN linked_ids || part.ids ELSE linked_ids END;
    END LOOP;
    IF linked_ids IS NOT NULL THEN
        leavers := aioqueue.leavers_of(linked_ids, 'finished', has_started => true);
        was_awaited := aioqueue.report_successes(linked_ids, result_ids, results);
    END IF;

    IF NOT keeps_finished THEN
        PERFORM aioqueue.delete_bare_jobs(ARRAY(SELECT unnest(ids) FROM unnest(parts)), linked_ids);
    ELSIF result_ids = '{}' THEN
        INSERT INTO aioqueue.finished_groups (block, started_at, finished_at, ids)
        SELECT block, claimed_at, moment, ids FROM unnest(parts);
    ELSE
        INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state, result)
        SELECT id, claimed_at, moment, 'finished', result::json
        FROM (SELECT unnest(ids) AS id, claimed_at FROM unnest(parts)) AS job
        LEFT JOIN (SELECT unnest(result_ids) AS id, unnest(results) AS result) AS returned USING (id);
    END IF;
END $$;

-- For claims whose worker cannot speak for them. Passes over a job that has run or failed, if a
-- caller holds its row. Returns the jobs that it settled, and those of them that ended as cancelled.
CREATE OR REPLACE FUNCTION aioqueue.settle_for(
    holder bigint, outcomes json, OUT settled bigint[], OUT cancelled bigint[]
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    applied record;
BEGIN
    -- Several processes may be at it, and would share the jobs' rows out among them.
    PERFORM pg_advisory_xact_lock(aioqueue.lock_id('claimed_executions', holder));
    applied := aioqueue.apply_outcomes(holder, ARRAY(
        SELECT outcome FROM json_populate_recordset(NULL::aioqueue.outcome, outcomes) AS outcome
        WHERE has_started IS NOT TRUE AND error IS NULL OR aioqueue.try_lock_job(job_id)));
    PERFORM aioqueue.release_jobs(applied.leavers);
    settled := applied.settled;
    cancelled := applied.cancelled;
END $$;

-- False only if another transaction holds the job's row, and so true of a job that is gone.
CREATE OR REPLACE FUNCTION aioqueue.try_lock_job(job_id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM aioqueue.jobs WHERE id = job_id FOR NO KEY UPDATE SKIP LOCKED;
    RETURN FOUND OR NOT EXISTS (SELECT FROM aioqueue.jobs WHERE id = job_id);
END $$;
