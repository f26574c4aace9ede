-- Inserts jobs, given as parallel arrays, and returns their ids in order. The calls at the positions
-- in `duplicates` made nothing, and have the id of the existing job.
CREATE OR REPLACE FUNCTION aioqueue.insert_jobs(
    tasks text[], queues text[], priorities integer[], payloads text[], options aioqueue.job_options[],
    batch bigint DEFAULT NULL, is_impatient boolean DEFAULT false,
    OUT ids bigint[], OUT duplicates integer[]
) LANGUAGE plpgsql AS $$
DECLARE
    new_ids bigint[];
    has record;
    placements aioqueue.placement[];
BEGIN
    IF options IS NULL THEN
        ids := aioqueue.insert_ready_jobs(tasks, queues, priorities, payloads, batch);
        RETURN;
    END IF;

    new_ids := ARRAY(SELECT coalesce(reserved_id, nextval('aioqueue.jobs_id_seq')) FROM unnest(options));
    ids := new_ids;
    SELECT count(unique_key) > 0 AS unique_keys, bool_or(replaces) AS debounces,
           count(prerequisites) > 0 AS prerequisites, count(expires_after) > 0 AS expiries,
           bool_or(num_nonnulls(gate, unique_key, fair_key, chunk_size, prerequisites) > 0) AS hurdles
    INTO has FROM unnest(options);
    IF has.unique_keys THEN
        IF is_impatient THEN
            SET LOCAL lock_timeout = '25ms';
        END IF;
        ids := aioqueue.take_unique_keys(new_ids, options);
        SELECT array_agg(n) INTO duplicates FROM generate_subscripts(ids, 1) AS n WHERE ids[n] <> new_ids[n];
    END IF;

    INSERT INTO aioqueue.jobs (
        id, task, queue, priority, arguments, bytes, batch_id, scheduled_at, gate, gate_key, next_gate,
        next_gate_key, is_ordered, unique_key, fair_key, fair_weight, metadata, parent_id, expires_after,
        on_failure, chunk_group, chunk_size, chunk_within)
    SELECT id, task, queue, priority, payload::json, octet_length(payload), batch,
           aioqueue.due_time(option), (option).gate, (option).gate_key, (option).next_gate,
           (option).next_gate_key, (option).is_ordered, (option).unique_key, (option).fair_key,
           (option).fair_weight, (option).metadata, (option).parent_id,
           make_interval(secs => (option).expires_after), (option).on_failure, (option).chunk_group,
           (option).chunk_size, make_interval(secs => (option).chunk_within)
    FROM (
        SELECT unnest(ids) AS id, unnest(new_ids) AS new_id, unnest(tasks) AS task,
               unnest(queues) AS queue, unnest(priorities) AS priority, unnest(payloads) AS payload,
               unnest(options) AS option
    ) AS call
    WHERE id = new_id;

    IF NOT has.hurdles THEN
        PERFORM aioqueue.place_unhindered_jobs(ids, tasks, queues, priorities, payloads, options);
    ELSE
        placements := ARRAY(
            SELECT ROW(id, aioqueue.due_time(option), 0, (option).may_drop)::aioqueue.placement
            FROM (SELECT unnest(ids) AS id, unnest(new_ids) AS new_id, unnest(options) AS option) AS call
            WHERE id = new_id);
        IF has.prerequisites THEN
            placements := aioqueue.suspend_dependents(placements, new_ids, options);
        END IF;
        PERFORM aioqueue.place_jobs(placements);
    END IF;
    IF has.expiries THEN
        PERFORM aioqueue.watch_expiry(
            CASE WHEN has.hurdles THEN ARRAY(SELECT job_id FROM unnest(placements)) ELSE ids END);
    END IF;

    IF duplicates IS NOT NULL AND has.debounces THEN
        PERFORM aioqueue.debounce(ids, duplicates, payloads, options);
    END IF;
END $$;

-- The short way, for jobs without options.
CREATE OR REPLACE FUNCTION aioqueue.insert_ready_jobs(
    tasks text[], queues text[], priorities integer[], payloads text[], batch bigint
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
    sizes integer[];
    largest integer;
BEGIN
    WITH job AS (
        INSERT INTO aioqueue.jobs (task, queue, priority, arguments, bytes, batch_id)
        SELECT task, queue, priority, payload::json, octet_length(payload), batch
        FROM (
            SELECT unnest(tasks) AS task, unnest(queues) AS queue, unnest(priorities) AS priority,
                   unnest(payloads) AS payload
        ) AS call
        RETURNING id, bytes
    )
    SELECT coalesce(array_agg(id), '{}'), array_agg(bytes), max(bytes) INTO ids, sizes, largest FROM job;

    -- Mostly the jobs are alike and their ids unbroken, so only the blocks divide them. A claim counts each
    -- job as the largest of its run, so large ones go the long way, which measures each run on its own.
    IF ids[cardinality(ids)] - ids[1] + 1 = cardinality(ids) AND largest < 10000
       AND array_remove(tasks, tasks[1]) = '{}' AND array_remove(queues, queues[1]) = '{}'
       AND array_remove(priorities, priorities[1]) = '{}' THEN
        INSERT INTO aioqueue.ready_executions (first_id, last_id, ready_at, turn, priority, bytes, queue, task)
        SELECT greatest(block_end - 63, ids[1]), least(block_end, ids[cardinality(ids)]), clock_timestamp(),
               '-Infinity', priorities[1], largest, queues[1], tasks[1]
        FROM generate_series(aioqueue.block_end(ids[1]), aioqueue.block_end(ids[cardinality(ids)]), 64) AS block_end;
    ELSE
        PERFORM aioqueue.insert_runs(ids, tasks, queues, priorities, sizes);
    END IF;
    RETURN ids;
END $$;

-- Inserts the jobs of ticks, callbacks or failure handlers, each with the metadata of its occasion.
CREATE OR REPLACE FUNCTION aioqueue.insert_stored_jobs(
    stored jsonb[], occasions jsonb[], OUT ids bigint[], OUT duplicates integer[]
) LANGUAGE plpgsql AS $$
BEGIN
    SELECT (inserted).* INTO ids, duplicates FROM (
        SELECT aioqueue.insert_jobs(
                   array_agg(task), array_agg(queue), array_agg(priority), array_agg(arguments),
                   array_agg(jsonb_populate_record(options, jsonb_build_object(
                       'metadata', coalesce((options).metadata, '{}') || occasion))))
        FROM unnest(stored, occasions) AS given (job, occasion),
             jsonb_populate_record(NULL::aioqueue.stored_job, job)
        OFFSET 0
    ) AS answer (inserted);
END $$;
