-- Gives jobs that have no execution row the right one: scheduled if they are due later, else
-- blocked if they have gates, else ready. Takes no lock that another transaction could want.
CREATE FUNCTION aioqueue.place_jobs(ids bigint[], due_times timestamptz[] DEFAULT NULL)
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

CREATE FUNCTION aioqueue.due_time(options jsonb) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT coalesce(
        (options ->> 'at')::timestamptz,
        statement_timestamp() + make_interval(secs => (options -> 'delay')::double precision))
$$;

-- Whether a new job may take over a unique key. Volatile, so that it sees a job that was
-- committed while its caller waited for the key's lock.
CREATE FUNCTION aioqueue.is_free(taken aioqueue.unique_keys) RETURNS boolean
LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    RETURN taken.started AND NOT taken.until_end
        -- A job that ends while its key is locked leaves the key behind instead of waiting.
        OR NOT EXISTS (SELECT FROM aioqueue.jobs WHERE id = taken.job_id)
        OR EXISTS (SELECT FROM aioqueue.finished_executions WHERE job_id = taken.job_id)
        OR EXISTS (SELECT FROM aioqueue.failed_executions WHERE job_id = taken.job_id)
        -- It is due, and only put off for a duplicate. A stream of those must not starve it.
        OR NOT taken.until_end AND EXISTS (
            SELECT FROM aioqueue.scheduled_executions
            WHERE job_id = taken.job_id AND awaited_task IS NULL AND scheduled_at > clock_timestamp()
              AND (SELECT coalesce(scheduled_at, enqueued_at) FROM aioqueue.jobs WHERE id = taken.job_id)
                  <= clock_timestamp());
END $$;

-- Takes the unique keys of jobs about to be inserted. Returns their ids, with a duplicate's
-- replaced by the negated id of its twin.
--
-- Locks every key's row, in sorted order, until the transaction ends. A twin cannot start while
-- its key is locked, so it will see what this transaction wrote.
CREATE FUNCTION aioqueue.take_unique_keys(ids bigint[], options jsonb[])
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    keys constant text[] := ARRAY(SELECT unnest(options) -> 'unique' ->> 'key');
BEGIN
    INSERT INTO aioqueue.unique_keys AS taken (key, job_id, until_end, started)
    SELECT DISTINCT ON (key) key, id, rule ->> 'during' = 'unfinished',
           -- Such a job promises nothing to its duplicates, so they need not hold it back.
           rule ->> 'during' = 'unfinished' AND NOT rule ? 'replace'
    FROM (
        SELECT unnest(keys) COLLATE "C" AS key, unnest(ids) AS id, unnest(options) -> 'unique' AS rule
    ) AS wanted
    WHERE key IS NOT NULL
    ORDER BY key, id
    ON CONFLICT (key) DO UPDATE
    SET job_id = excluded.job_id, until_end = excluded.until_end, started = excluded.started
    WHERE aioqueue.is_free(taken);

    RETURN ARRAY(
        SELECT CASE WHEN key IS NULL THEN id ELSE (
            SELECT CASE WHEN job_id = id THEN id ELSE -job_id END
            FROM aioqueue.unique_keys WHERE unique_keys.key = wanted.key
        ) END
        FROM (SELECT unnest(keys) AS key, unnest(ids) AS id) AS wanted);
END $$;

-- Debounces: gives twins that are still waiting the arguments and time of their last duplicate.
-- A twin that is already blocked or ready is put off when it is claimed, which spares the
-- caller any lock on a semaphore.
CREATE FUNCTION aioqueue.replace_twins(answers bigint[], payloads text[], options jsonb[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    twin record;
BEGIN
    FOR twin IN
        SELECT DISTINCT ON (answer) -answer AS id, payload, option,
               coalesce(aioqueue.due_time(option), statement_timestamp()) AS due_at,
               (SELECT started FROM aioqueue.unique_keys WHERE key = option -> 'unique' ->> 'key')
        FROM unnest(answers, payloads, options) WITH ORDINALITY AS call (answer, payload, option, n)
        WHERE answer < 0 AND option -> 'unique' ? 'replace'
        ORDER BY answer, n DESC
    LOOP
        UPDATE aioqueue.scheduled_executions SET scheduled_at = twin.due_at WHERE job_id = twin.id;
        CONTINUE WHEN twin.started AND NOT FOUND;
        UPDATE aioqueue.jobs SET arguments = twin.payload::json, scheduled_at = twin.due_at
        WHERE id = twin.id;
    END LOOP;
END $$;

-- Inserts jobs, given as parallel arrays. Returns their ids in order; a duplicate gets the
-- negated id of its twin. An option is {delay | at, gates, unique, metadata}, and `options` is
-- null if no job has any.
CREATE FUNCTION aioqueue.insert_jobs(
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
CREATE FUNCTION aioqueue.insert_stored_jobs(stored jsonb[], metadata jsonb[])
RETURNS bigint[] LANGUAGE sql AS $$
    SELECT aioqueue.insert_jobs(
        array_agg(job ->> 0), array_agg(job ->> 1), array_agg((job -> 2)::integer),
        array_agg(job ->> 3),
        array_agg(coalesce(job ->> 4, '{}')::jsonb || jsonb_build_object('metadata', more)))
    FROM unnest(stored, metadata) AS given (job, more)
$$;

-- What the library calls. Inserts jobs: on their own, as a new batch with `callbacks`, or into
-- the running `batch`. Answers [ids, batch], with null ids if that batch is over.
--
-- A second call with the same token fails on the receipt's key, and so inserts nothing.
CREATE FUNCTION aioqueue.submit_jobs(
    token text, tasks text[], queues text[], priorities integer[], payloads text[],
    options jsonb[], batch bigint, callbacks jsonb
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
    members integer;
    answer text;
BEGIN
    IF token IS NOT NULL AND options IS NOT NULL THEN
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

    ids := aioqueue.insert_jobs(tasks, queues, priorities, payloads, options, batch);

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

-- For triggers and other languages. Returns the job's id, or that of its unique twin. The worker
-- that claims the job applies its task's limits, retries and argument checks.
CREATE FUNCTION aioqueue.enqueue(
    task text,
    arguments anycompatible DEFAULT '{}'::text,
    queue text DEFAULT 'default',
    priority integer DEFAULT 0,
    scheduled_at timestamptz DEFAULT NULL,
    unique_key text DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    payload constant text := arguments::text;
    problem constant text := CASE
        WHEN coalesce(length(btrim(task)), 0) NOT BETWEEN 1 AND 200
            THEN 'task must be a name of 1 to 200 characters'
        WHEN coalesce(length(btrim(queue)), 0) NOT BETWEEN 1 AND 200 OR queue ~ '[*,[:cntrl:]]'
            THEN 'queue must be a name of 1 to 200 characters, without "*" or ","'
        WHEN priority IS NULL THEN 'priority must not be null'
        WHEN scheduled_at NOT BETWEEN '0002-01-01' AND '9999-01-01'
            THEN 'scheduled_at must be a finite time before the year 9999'
        WHEN length(unique_key) > 200 THEN 'unique_key must be at most 200 characters'
        WHEN octet_length(payload) > 4194304 THEN 'arguments must be at most 4 MiB'
        WHEN json_typeof(payload::json) IS DISTINCT FROM 'object'
            THEN 'arguments must be a JSON object of values by name'
        WHEN payload::jsonb @? 'strict $.**{66}' THEN 'arguments must nest at most 64 deep'
    END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'cannot enqueue: ' || problem;
    END IF;
    RETURN abs((aioqueue.insert_jobs(
        ARRAY[btrim(task)], ARRAY[btrim(queue)], ARRAY[priority], ARRAY[payload],
        CASE WHEN scheduled_at IS NOT NULL OR unique_key IS NOT NULL THEN ARRAY[
            jsonb_strip_nulls(jsonb_build_object(
                'at', scheduled_at,
                'unique', CASE WHEN unique_key IS NOT NULL THEN jsonb_build_object(
                    'key', replace(replace(btrim(task), '%', '%25'), '/', '%2F') || '/' || unique_key,
                    'during', 'waiting') END))
        ] END))[1]);
END $$;
