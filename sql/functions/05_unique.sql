-- A job that ends while its key is locked leaves the key behind instead of waiting.
CREATE OR REPLACE FUNCTION aioqueue.has_ended(job bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM aioqueue.jobs WHERE id = job)
        OR EXISTS (SELECT FROM aioqueue.finished_executions WHERE job_id = job)
        OR EXISTS (SELECT FROM aioqueue.failed_executions WHERE job_id = job);
END $$;

-- Whether a new job may take over a unique key. Volatile, so that it sees a job that was
-- committed while its caller waited for the key's lock.
CREATE OR REPLACE FUNCTION aioqueue.is_free(taken aioqueue.unique_keys) RETURNS boolean
LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    RETURN taken.started AND NOT taken.until_end
        OR aioqueue.has_ended(taken.job_id)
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
CREATE OR REPLACE FUNCTION aioqueue.take_unique_keys(ids bigint[], options jsonb[])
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
CREATE OR REPLACE FUNCTION aioqueue.replace_twins(answers bigint[], payloads text[], options jsonb[])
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
        UPDATE aioqueue.jobs SET arguments = twin.payload::json, scheduled_at = twin.due_at,
            -- Any but a scheduled job holds or awaits slots under its old keys.
            gates = CASE WHEN NOT FOUND THEN gates
                         WHEN twin.started THEN twin.option -> 'gates' #- '{0,discard}'
                         ELSE twin.option -> 'gates' END
        WHERE id = twin.id;
    END LOOP;
END $$;

-- Marks unique jobs as started. Returns {job id: seconds} for those that must be put off: a
-- debounce has moved their time, or the transaction of a duplicate is still open.
CREATE OR REPLACE FUNCTION aioqueue.start_unique_jobs(ids bigint[]) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    keys constant text[] := ARRAY(SELECT unique_key FROM aioqueue.jobs WHERE id = ANY (ids));
    locked text[];
    put_off jsonb;
BEGIN
    locked := ARRAY(
        SELECT key FROM aioqueue.unique_keys
        WHERE key = ANY (keys) AND job_id = ANY (ids) AND NOT started FOR UPDATE SKIP LOCKED);

    WITH unstarted AS (
        SELECT key, job_id, CASE WHEN key <> ALL (locked) THEN 0.1 ELSE (
            SELECT date_part('epoch', scheduled_at - clock_timestamp())
            FROM aioqueue.jobs WHERE id = job_id AND scheduled_at > clock_timestamp()
        ) END AS delay
        FROM aioqueue.unique_keys WHERE key = ANY (keys) AND job_id = ANY (ids) AND NOT started
    ), marked AS (
        UPDATE aioqueue.unique_keys SET started = true
        WHERE key = ANY (ARRAY(SELECT key FROM unstarted WHERE delay IS NULL))
    )
    SELECT jsonb_object_agg(job_id, delay) INTO put_off FROM unstarted WHERE delay IS NOT NULL;
    RETURN put_off;
END $$;
