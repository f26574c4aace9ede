-- Gives jobs that have no execution row the right one: scheduled if they are due later, else
-- blocked if they have gates, else ready. Takes no lock that another transaction could want.
CREATE OR REPLACE FUNCTION aioqueue.place_jobs(ids bigint[], due_times timestamptz[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
BEGIN
    WITH placed AS (
        SELECT job.*, given.due_at, coalesce(given.due_at > moment, false) AS later
        FROM (SELECT unnest(ids) AS id, unnest(due_times) AS due_at) AS given,
        LATERAL (
            SELECT id, queue, priority, gates, unique_key IS NOT NULL AS is_unique, batch_id
            FROM aioqueue.jobs WHERE id = given.id LIMIT 1
        ) AS job
    ), scheduled AS (
        INSERT INTO aioqueue.scheduled_executions (job_id, scheduled_at, queue)
        SELECT id, due_at, queue FROM placed WHERE later
    ), ready AS (
        INSERT INTO aioqueue.ready_executions (job_id, ready_at, priority, linked, is_unique, queue)
        SELECT id, moment, priority, is_unique OR batch_id IS NOT NULL, is_unique, queue
        FROM placed WHERE NOT later AND gates IS NULL
    ), blocked AS (
        INSERT INTO aioqueue.blocked_executions (job_id, priority, key, queue, gates, droppable, is_unique)
        SELECT id, priority, gates -> 0 ->> 'key', queue, gates, gates -> 0 ? 'discard', is_unique
        FROM placed WHERE NOT later AND gates IS NOT NULL
        RETURNING key
    )
    INSERT INTO aioqueue.pending_admissions (key) SELECT DISTINCT key FROM blocked;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.due_time(options jsonb) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT coalesce(
        (options ->> 'at')::timestamptz,
        statement_timestamp() + make_interval(secs => (options -> 'delay')::double precision))
$$;

-- Inserts jobs, given as parallel arrays. Returns their ids in order; a duplicate gets the
-- negated id of its twin. An option is {delay | at, gates, unique, metadata}, and `options` is
-- null if no job has any.
CREATE OR REPLACE FUNCTION aioqueue.insert_jobs(
    tasks text[], queues text[], priorities integer[], payloads text[], options jsonb[],
    batch bigint DEFAULT NULL
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
    due_times timestamptz[];
BEGIN
    IF options IS NULL THEN
        WITH job AS (
            INSERT INTO aioqueue.jobs (task, queue, priority, arguments, batch_id)
            SELECT unnest(tasks), unnest(queues), unnest(priorities), unnest(payloads)::json, batch
            RETURNING id, queue, priority
        ), ready AS (
            INSERT INTO aioqueue.ready_executions (job_id, ready_at, priority, linked, queue)
            SELECT id, statement_timestamp(), priority, batch IS NOT NULL, queue FROM job
        )
        SELECT coalesce(array_agg(id), '{}') INTO ids FROM job;
        RETURN ids;
    END IF;

    ids := ARRAY(SELECT nextval('aioqueue.jobs_id_seq') FROM unnest(priorities));
    IF EXISTS (SELECT FROM unnest(options) AS option WHERE option ? 'unique') THEN
        ids := aioqueue.take_unique_keys(ids, options);
    END IF;

    WITH job AS (
        INSERT INTO aioqueue.jobs (
            id, task, queue, priority, arguments, scheduled_at, gates, unique_key, metadata, batch_id)
        SELECT id, task, queue, priority, payload::json, aioqueue.due_time(option),
               option -> 'gates', option -> 'unique' ->> 'key', option -> 'metadata', batch
        FROM (
            SELECT unnest(ids) AS id, unnest(tasks) AS task, unnest(queues) AS queue,
                   unnest(priorities) AS priority, unnest(payloads) AS payload,
                   unnest(options) AS option
        ) AS call
        WHERE id > 0
        RETURNING scheduled_at
    )
    SELECT array_agg(scheduled_at) INTO due_times FROM job;
    PERFORM aioqueue.place_jobs(ARRAY(SELECT id FROM unnest(ids) AS id WHERE id > 0), due_times);

    IF 0 > ANY (ids) THEN
        PERFORM aioqueue.replace_twins(ids, payloads, options);
    END IF;
    RETURN ids;
END $$;

-- Inserts jobs that were kept as [task, queue, priority, arguments, options], each with more
-- metadata: ticks and batch callbacks.
CREATE OR REPLACE FUNCTION aioqueue.insert_stored_jobs(stored jsonb[], metadata jsonb[])
RETURNS bigint[] LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
    SELECT aioqueue.insert_jobs(
        array_agg(job ->> 0), array_agg(job ->> 1), array_agg((job -> 2)::integer),
        array_agg(job ->> 3),
        array_agg(coalesce(job ->> 4, '{}')::jsonb || jsonb_build_object('metadata', more)))
    FROM unnest(stored, metadata) AS given (job, more)
$$;

-- A list that was sent as one text.
CREATE OR REPLACE FUNCTION aioqueue.split(joined text) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN string_to_array(joined, repeat(chr(31), 8));

-- What the library calls. Inserts jobs: on their own, as a new batch with `callbacks`, or into
-- the running `batch`. Answers [ids, batch], with null ids if that batch is over.
--
-- A second call with the same token fails on the receipt's key, and so inserts nothing.
CREATE OR REPLACE FUNCTION aioqueue.submit_jobs(
    token text, tasks text, queues text, priorities integer[], payloads text, options text,
    batch bigint, callbacks jsonb
) RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    ids bigint[];
    members integer;
    answer text;
BEGIN
    IF token IS NOT NULL AND strpos(options, '"unique":') > 0 THEN
        -- This commit is shared, so it must not wait long for one caller's unique key.
        SET LOCAL lock_timeout = '25ms';
    END IF;

    IF callbacks IS NOT NULL THEN
        batch := nextval('aioqueue.batches_id_seq');
    ELSIF batch IS NOT NULL THEN
        PERFORM FROM aioqueue.batches WHERE id = batch AND finished_at IS NULL;
        IF NOT FOUND THEN
            RETURN '[null, null]';
        END IF;
    END IF;

    ids := aioqueue.insert_jobs(
        aioqueue.split(tasks), aioqueue.split(queues), priorities, aioqueue.split(payloads),
        aioqueue.split(options)::jsonb[], batch);

    IF batch IS NOT NULL THEN
        members := (SELECT count(*) FROM unnest(ids) AS id WHERE id > 0);
        IF callbacks IS NULL THEN
            INSERT INTO aioqueue.batch_additions VALUES (batch, members);
        ELSE
            INSERT INTO aioqueue.batches (id, total, callbacks) VALUES (batch, members, callbacks);
            PERFORM aioqueue.count_members(batch, 0, 0);
        END IF;
    END IF;

    answer := json_build_array(ids, batch);
    IF token IS NOT NULL THEN
        INSERT INTO aioqueue.enqueue_receipts (token, answer) VALUES (token, answer);
    END IF;
    RETURN answer;
END $$;
