-- What the library calls. A second call with the same token fails on the receipt's key, and so
-- inserts nothing. In a caller's transaction there is no token.

-- One job with no option but its metadata. It only inserts, so it needs no planner settings.
CREATE OR REPLACE FUNCTION aioqueue.submit_job(
    token text, task text, queue text, priority integer, payload text, metadata text
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    job_id bigint;
BEGIN
    INSERT INTO aioqueue.jobs (task, queue, priority, arguments, bytes, metadata)
    VALUES (task, queue, priority, payload::json, octet_length(payload), metadata::jsonb) RETURNING id INTO job_id;
    INSERT INTO aioqueue.ready_executions (first_id, last_id, ready_at, turn, priority, bytes, queue, task)
    VALUES (job_id, job_id, statement_timestamp(), '-Infinity', priority, octet_length(payload), queue, task);
    IF token IS NOT NULL THEN
        INSERT INTO aioqueue.enqueue_receipts (token, first_id) VALUES (token, job_id);
    END IF;
    RETURN job_id;
END $$;

-- `listed` has an element for each job or one for all, or is null if no job has any options.
CREATE OR REPLACE FUNCTION aioqueue.options_for_each(listed json, jobs integer)
RETURNS aioqueue.job_options[] LANGUAGE plpgsql STRICT AS $$
DECLARE
    options constant aioqueue.job_options[] := ARRAY(
        SELECT option FROM json_populate_recordset(NULL::aioqueue.job_options, listed) AS option);
BEGIN
    RETURN CASE WHEN cardinality(options) = 1 THEN array_fill(options[1], ARRAY[jobs]) ELSE options END;
END $$;

-- Any jobs: on their own, as a new batch with `callbacks`, or into the running `batch`. Answers null
-- if that batch is over. The texts are lists, for `split`.
CREATE OR REPLACE FUNCTION aioqueue.submit_jobs(
    token text, tasks text, queues text, priorities integer[], payloads text, options json,
    batch bigint, callbacks jsonb
) RETURNS aioqueue.enqueue_receipts LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    inserted record;
    receipt aioqueue.enqueue_receipts;
BEGIN
    IF callbacks IS NOT NULL THEN
        batch := nextval('aioqueue.batches_id_seq');
    ELSIF batch IS NOT NULL AND NOT aioqueue.hold_batch_open(batch) THEN
        RETURN NULL;
    END IF;

    -- Its own commit is shared, so it must not wait long for one caller's unique key.
    inserted := aioqueue.insert_jobs(
        aioqueue.split(tasks), aioqueue.split(queues), priorities, aioqueue.split(payloads),
        aioqueue.options_for_each(options, cardinality(priorities)), batch, is_impatient => token IS NOT NULL);
    IF batch IS NOT NULL THEN
        PERFORM aioqueue.enrol_members(
            batch, cardinality(inserted.ids) - coalesce(cardinality(inserted.duplicates), 0), callbacks);
    END IF;

    receipt := ROW(statement_timestamp(), inserted.ids[1], batch, token, NULL, inserted.duplicates);
    IF inserted.duplicates IS NOT NULL
       OR inserted.ids[cardinality(priorities)] - receipt.first_id + 1 <> cardinality(priorities) THEN
        receipt.ids := inserted.ids;
    END IF;
    IF token IS NOT NULL THEN
        INSERT INTO aioqueue.enqueue_receipts VALUES (receipt.*);
    END IF;
    RETURN receipt;
END $$;
