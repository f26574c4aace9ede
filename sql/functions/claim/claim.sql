-- Claims up to `wanted` jobs of the holder's tasks, with about `most_bytes` of arguments.
--
-- The scans are parallel arrays, in the order to try. `lowest_placed` is a job that this transaction
-- has made ready, perhaps behind where they start. Of the suspects, which have been in two crashes
-- in a row, it takes at most one, and only if `takes_one_suspect`.
CREATE OR REPLACE FUNCTION aioqueue.claim_jobs(
    holder bigint, serial bigint, wanted integer, most_bytes bigint,
    first_queues text[], last_queues text[], after_priorities integer[], after_ids bigint[],
    last_priorities integer[], lowest_placed bigint, takes_one_suspect boolean
) RETURNS aioqueue.claim LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    began constant timestamptz := clock_timestamp();
    haul aioqueue.haul := ROW(NULL, wanted, most_bytes, '{}', false, '{}', NULL, NULL);
    has_pauses boolean;
    uses_turns boolean;
    has_cancellations boolean;
    scans aioqueue.scan[];
    scan aioqueue.scan;
    searched_until timestamptz;
    claim aioqueue.claim;
BEGIN
    SELECT tasks, EXISTS (SELECT FROM aioqueue.pauses),
           (SELECT true FROM aioqueue.fair_clocks ORDER BY set_at DESC LIMIT 1) IS NOT NULL,
           (SELECT true FROM aioqueue.first_pending_ending('cancelled'))
    INTO haul.tasks, has_pauses, uses_turns, has_cancellations
    FROM aioqueue.processes WHERE id = holder;
    IF NOT FOUND THEN
        RAISE no_data_found USING MESSAGE = 'this process has been pruned';
    END IF;

    FOR n IN 1 .. cardinality(after_ids) LOOP
        scans := array_append(scans, ROW(
            first_queues[n], last_queues[n], after_priorities[n], least(after_ids[n], lowest_placed - 1),
            last_priorities[n], n)::aioqueue.scan);
    END LOOP;
    -- Of many scans most are empty, and one statement finds that out faster.
    IF cardinality(scans) > 4 THEN
        scans := ARRAY(
            SELECT listed FROM unnest(scans) AS listed WHERE (SELECT true FROM aioqueue.runs_ahead(listed, 1)));
    END IF;
    FOREACH scan IN ARRAY coalesce(scans, '{}') LOOP
        haul := aioqueue.search(haul, scan, has_pauses, uses_turns);
        EXIT WHEN haul.wanted = 0 OR haul.has_more;
    END LOOP;
    searched_until := clock_timestamp();

    IF haul.runs <> '{}' THEN
        claim := aioqueue.hold_jobs(holder, serial, haul.runs, takes_one_suspect);
        IF has_cancellations THEN
            claim := aioqueue.withhold_cancelled(claim);
        END IF;
    END IF;
    claim.has_more := haul.has_more OR haul.wanted = 0;
    claim.search_seconds := date_part('epoch', searched_until - began);
    claim.marks := to_json(haul.marks);
    RETURN claim;
END $$;

-- Reads the jobs of runs that have been taken, and records them as claimed.
CREATE OR REPLACE FUNCTION aioqueue.hold_jobs(holder bigint, serial bigint, runs aioqueue.run[], takes_one_suspect boolean)
RETURNS aioqueue.claim LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    claim aioqueue.claim;
    is_linked boolean;
    -- The jobs that need more than their arguments and keys.
    unusual bigint[];
    unique_keys text[];
    described record;
    kept aioqueue.run[];
    postponements aioqueue.postponement[];
BEGIN
    SELECT array_agg(id), array_agg(task), array_agg(queue), array_agg(small_arguments),
           array_agg(attempts_used + 1), array_agg(date_part('epoch', moment - ready_at)), array_agg(gate_key),
           array_agg(unique_key) FILTER (WHERE unique_key IS NOT NULL), array_agg(id) FILTER (WHERE is_unusual)
    INTO claim.ids, claim.tasks, claim.queues, claim.arguments, claim.attempts, claim.seconds_waited,
         claim.gate_keys, unique_keys, unusual
    FROM unnest(runs), LATERAL (
        SELECT id, task, queue, attempts_used, gate_key, unique_key,
               -- The worker asks for large ones afterwards. In a claim they would be copied many times.
               CASE WHEN bytes < 100000 THEN arguments::text END AS small_arguments,
               num_nonnulls(next_gate_key, batch_id, metadata, crash, crashes, step_count, parent_id,
                            errors_by_rule, chunk_size, expires_after) > 0 AS is_unusual
        FROM aioqueue.jobs WHERE id BETWEEN first_id AND last_id OFFSET 0
    ) AS job;

    is_linked := array_remove(claim.gate_keys, NULL) <> '{}';
    IF is_linked THEN
        postponements := aioqueue.overbooked_jobs(claim.ids);
    END IF;
    IF unusual IS NOT NULL THEN
        described := aioqueue.describe_jobs(unusual, moment);
        IF described.has_suspects THEN
            kept := aioqueue.defer_suspects(runs, takes_one_suspect);
            IF cardinality(kept) < cardinality(claim.ids) THEN
                RETURN aioqueue.hold_jobs(holder, serial, kept, takes_one_suspect);
            END IF;
        END IF;
        claim.details := described.details;
        is_linked := is_linked OR described.has_links;
    END IF;
    IF unique_keys IS NOT NULL THEN
        postponements := postponements || aioqueue.start_unique_jobs(claim.ids, unique_keys);
        is_linked := true;
    END IF;

    INSERT INTO aioqueue.claimed_executions (block, process_id, claim, claimed_at, linked, ids)
    SELECT aioqueue.block_of(id), holder, serial, moment, is_linked IS TRUE, array_agg(id)
    FROM (SELECT unnest(claim.ids) AS id) AS job GROUP BY 1;
    IF postponements IS NOT NULL THEN
        claim.postponements := to_json(postponements);
    END IF;
    RETURN claim;
END $$;

-- `details` is a list of job_details. `has_links` is whether their endings concern a batch, a schedule,
-- a parent or a chunk.
CREATE OR REPLACE FUNCTION aioqueue.describe_jobs(
    ids bigint[], moment timestamptz, OUT details json, OUT has_suspects boolean, OUT has_links boolean
) LANGUAGE plpgsql AS $$
BEGIN
    SELECT json_agg(described), bool_or((described).crashes > 1), bool_or(is_linked)
    INTO details, has_suspects, has_links
    FROM (
        SELECT ROW(array_agg(id), next_gate_key, batch_id, metadata, crash, crashes, step_count, parent_id,
                   errors_by_rule, chunk_group, expires_in, awaited_steps)::aioqueue.job_details AS described,
               num_nonnulls(batch_id, metadata -> 'tick', parent_id, chunk_group) > 0 AS is_linked
        FROM aioqueue.jobs, LATERAL (
            SELECT date_part('epoch', aioqueue.expiry(enqueued_at, scheduled_at, expires_after) - moment)
        ) AS expiry (expires_in)
        WHERE id = ANY (ids)
        GROUP BY next_gate_key, batch_id, metadata, crash, crashes, step_count, parent_id, errors_by_rule,
                 chunk_group, expires_in, awaited_steps
    ) AS alike;
END $$;

-- Suspects are tried apart, so that the one to blame takes no other with it again. Puts off those that
-- may not run yet, with their slots, and returns all the other jobs.
CREATE OR REPLACE FUNCTION aioqueue.defer_suspects(runs aioqueue.run[], takes_one_suspect boolean)
RETURNS aioqueue.run[] LANGUAGE plpgsql AS $$
DECLARE
    kept aioqueue.run[];
    deferred aioqueue.placement[];
BEGIN
    SELECT coalesce(array_agg(ROW(id, id, ready_at)::aioqueue.run) FILTER (WHERE may_run), '{}'),
           array_agg(ROW(id, clock_timestamp() + (0.1 + 0.4 * random()) * interval '1 second', 2, false)
                     ::aioqueue.placement) FILTER (WHERE NOT may_run)
    INTO kept, deferred
    FROM (
        SELECT id, ready_at, NOT is_suspect OR takes_one_suspect
                   AND count(*) FILTER (WHERE is_suspect) OVER (ROWS UNBOUNDED PRECEDING) = 1 AS may_run
        FROM unnest(runs), LATERAL (
            SELECT id, (crashes > 1) IS TRUE AS is_suspect FROM aioqueue.jobs
            WHERE id BETWEEN first_id AND last_id OFFSET 0
        ) AS job
    ) AS job;
    PERFORM aioqueue.place_jobs(deferred);
    RETURN kept;
END $$;
