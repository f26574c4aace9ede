-- Locks up to `wanted` ready rows, skipping those that others hold. Looks at one queue, or at
-- all that match a pattern ending in "*", within a range of the (priority, id) order. Returns
-- the rows, and the ids of the unique jobs among them.
CREATE OR REPLACE FUNCTION aioqueue.lock_ready(
    pattern text, after_priority integer, after_id bigint, last_priority integer, wanted integer,
    paused text[], OUT locked tid[], OUT unique_ids bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    prefix constant text := rtrim(pattern, '*');
    sample_size constant integer := 4 * wanted + 200;
    sampled integer;
    candidates tid[];
BEGIN
    IF prefix = pattern THEN
        SELECT array_agg(ctid), array_agg(job_id) FILTER (WHERE is_unique) INTO locked, unique_ids
        FROM (
            SELECT ctid, job_id, is_unique FROM aioqueue.ready_executions
            WHERE queue = pattern AND pattern <> ALL (paused)
              AND (priority, job_id) > (after_priority, after_id) AND priority <= last_priority
            ORDER BY priority, job_id LIMIT wanted FOR UPDATE SKIP LOCKED
        ) AS ready;
        RETURN;
    END IF;

    IF prefix = '' AND paused = '{}' THEN
        SELECT array_agg(ctid), array_agg(job_id) FILTER (WHERE is_unique) INTO locked, unique_ids
        FROM (
            SELECT ctid, job_id, is_unique FROM aioqueue.ready_executions
            WHERE job_id > 0
              AND (priority, job_id) > (after_priority, after_id) AND priority <= last_priority
            ORDER BY priority, job_id LIMIT wanted FOR UPDATE SKIP LOCKED
        ) AS ready;
        RETURN;
    END IF;

    -- Some queues are left out, so a scan needs a bound. In a backlog, the next few ids will do.
    IF after_id > 0 THEN
        SELECT array_agg(ctid), array_agg(job_id) FILTER (WHERE is_unique) INTO locked, unique_ids
        FROM (
            SELECT ctid, job_id, is_unique FROM aioqueue.ready_executions
            WHERE job_id > 0 AND priority = after_priority
              AND job_id > after_id AND job_id <= after_id + sample_size
              AND starts_with(queue, prefix) AND queue <> ALL (paused)
            ORDER BY job_id LIMIT wanted FOR UPDATE SKIP LOCKED
        ) AS ready;
        IF cardinality(locked) = wanted THEN
            RETURN;
        END IF;
    END IF;

    -- Otherwise the next rows in the overall order usually hold enough matches.
    SELECT count(*), array_agg(ctid) FILTER (WHERE starts_with(queue, prefix) AND queue <> ALL (paused))
    INTO sampled, candidates
    FROM (
        SELECT ctid, queue FROM aioqueue.ready_executions
        WHERE job_id > 0
          AND (priority, job_id) > (after_priority, after_id) AND priority <= last_priority
        ORDER BY priority, job_id LIMIT sample_size
    ) AS sample;
    IF sampled = 0 THEN
        RETURN;
    END IF;

    -- If another queue's backlog is in the way, hop from queue to queue instead of crossing it.
    IF sampled = sample_size AND coalesce(cardinality(candidates), 0) < 2 * wanted THEN
        WITH RECURSIVE queues (name) AS (
            (SELECT queue FROM aioqueue.ready_executions WHERE queue >= prefix ORDER BY queue LIMIT 1)
            UNION ALL
            SELECT (SELECT queue FROM aioqueue.ready_executions WHERE queue > name ORDER BY queue LIMIT 1)
            FROM queues WHERE starts_with(name, prefix)
        ), heads AS (
            -- Only the queues with the earliest first rows can hold the earliest rows overall.
            SELECT name FROM queues, LATERAL (
                SELECT priority, job_id FROM aioqueue.ready_executions
                WHERE queue = name
                  AND (priority, job_id) > (after_priority, after_id) AND priority <= last_priority
                ORDER BY priority, job_id LIMIT 1
            ) AS head
            WHERE starts_with(name, prefix) AND name <> ALL (paused)
            ORDER BY priority, job_id LIMIT sample_size
        )
        SELECT array_agg(row_id) INTO candidates FROM (
            SELECT row_id FROM heads, LATERAL (
                SELECT ctid AS row_id, priority, job_id FROM aioqueue.ready_executions
                WHERE queue = name
                  AND (priority, job_id) > (after_priority, after_id) AND priority <= last_priority
                ORDER BY priority, job_id LIMIT 2 * wanted + 50
            ) AS front
            ORDER BY priority, job_id LIMIT sample_size
        ) AS merged;
    END IF;

    SELECT array_agg(ready.ctid), array_agg(job_id) FILTER (WHERE is_unique) INTO locked, unique_ids
    FROM (
        SELECT ready.* FROM unnest(candidates) AS candidate, LATERAL (
            SELECT ctid, job_id, is_unique FROM aioqueue.ready_executions
            WHERE ctid = candidate FOR UPDATE SKIP LOCKED
        ) AS ready
        LIMIT wanted
    ) AS ready;
END $$;

-- What a worker needs to know of a job that is out of the ordinary.
CREATE OR REPLACE FUNCTION aioqueue.describe_job(
    task text, metadata jsonb, batch_id bigint, crash jsonb, unknown_since timestamptz, put_off jsonb
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    unknown_for double precision;
BEGIN
    IF unknown_since IS NOT NULL AND NOT aioqueue.is_known(task) THEN
        unknown_for := date_part('epoch', clock_timestamp() - unknown_since);
    END IF;
    RETURN json_build_object(
        'metadata', metadata, 'batch_id', batch_id, 'crash', crash, 'unknown_for', unknown_for,
        'put_off', put_off);
END $$;

-- A worker's one round trip: settles its last jobs, then claims up to `wanted` more.
--
-- `scans` is [[queue pattern, after priority, after id, last priority]], in the order to try.
-- The claimed jobs follow a bare id for each settled one that has ended as cancelled.
CREATE OR REPLACE FUNCTION aioqueue.exchange(
    holder bigint, serial bigint, wanted integer, scans jsonb,
    finished bigint[], claims bigint[], report jsonb, keep_finished boolean
) RETURNS TABLE (
    id bigint, task text, arguments text, queue text, priority integer, attempt integer,
    waited double precision, slots text, details text
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    moment timestamptz;
    paused text[];
    lowest_admitted bigint;
    scan jsonb;
    found_rows record;
    put_off jsonb;
BEGIN
    SELECT ARRAY(SELECT queue FROM aioqueue.pauses ORDER BY queue) INTO paused
    FROM aioqueue.processes WHERE id = holder;
    IF NOT FOUND THEN
        RAISE no_data_found USING MESSAGE = 'this process has been pruned';
    END IF;

    IF finished <> '{}' OR report IS NOT NULL THEN
        lowest_admitted := aioqueue.settle(holder, finished, claims, report, keep_finished);
    END IF;
    IF report ? 'outcomes' THEN
        FOR id IN
            SELECT job_id FROM aioqueue.finished_executions WHERE state = 'cancelled'
              AND job_id = ANY (ARRAY(SELECT jsonb_object_keys(report -> 'outcomes')::bigint))
        LOOP
            RETURN NEXT;
        END LOOP;
    END IF;

    -- In a long list of queues most are empty, and one statement finds that out faster.
    IF jsonb_array_length(scans) > 16 THEN
        SELECT coalesce(jsonb_agg(listed), '[]') INTO scans FROM jsonb_array_elements(scans) AS listed
        WHERE listed ->> 0 LIKE '%*' OR (
            SELECT true FROM aioqueue.ready_executions
            WHERE queue = listed ->> 0 AND priority <= (listed -> 3)::integer AND (priority, job_id)
                > ((listed -> 1)::integer, least((listed -> 2)::bigint, lowest_admitted - 1))
            LIMIT 1);
    END IF;

    FOR n IN 0 .. jsonb_array_length(scans) - 1 LOOP
        EXIT WHEN wanted <= 0;
        scan := scans -> n;
        found_rows := aioqueue.lock_ready(
            scan ->> 0, (scan -> 1)::integer, least((scan -> 2)::bigint, lowest_admitted - 1),
            (scan -> 3)::integer, wanted, paused);
        CONTINUE WHEN found_rows.locked IS NULL;
        -- These rows may have been enqueued after a pause that came since the list was read.
        EXIT WHEN EXISTS (SELECT FROM aioqueue.pauses WHERE queue <> ALL (paused));
        wanted := wanted - cardinality(found_rows.locked);
        IF found_rows.unique_ids IS NOT NULL THEN
            put_off := aioqueue.start_unique_jobs(found_rows.unique_ids);
        END IF;
        moment := clock_timestamp();

        RETURN QUERY
        WITH taken AS (
            DELETE FROM aioqueue.ready_executions WHERE ctid = ANY (found_rows.locked)
            RETURNING job_id, priority, ready_at, linked, slots
        ), claimed AS (
            INSERT INTO aioqueue.claimed_executions (job_id, process_id, claim, claimed_at, linked)
            SELECT job_id, holder, serial, moment, linked FROM taken
        )
        SELECT job_id, job.task, job.arguments, job.queue, taken.priority, job.attempt,
               date_part('epoch', moment - ready_at), taken.slots, job.details
        FROM (SELECT * FROM taken ORDER BY priority, job_id) AS taken, LATERAL (
            SELECT task, arguments::text, queue, attempts_used + 1 AS attempt,
                   CASE WHEN num_nonnulls(metadata, batch_id, crash, unknown_since, put_off) > 0
                        THEN aioqueue.describe_job(
                            task, metadata, batch_id, crash, unknown_since, put_off -> id::text)
                   END AS details
            FROM aioqueue.jobs WHERE id = job_id OFFSET 0
        ) AS job;
    END LOOP;
END $$;
