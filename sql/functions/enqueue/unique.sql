-- A job that ends while its key is locked leaves the key behind instead of waiting.
CREATE OR REPLACE FUNCTION aioqueue.has_ended(job bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM aioqueue.jobs WHERE id = job)
        OR EXISTS (SELECT FROM aioqueue.ending_of(job));
END $$;

-- Gives locked keys to the new jobs that want them, where the holder will not do a duplicate's work.
CREATE OR REPLACE FUNCTION aioqueue.take_over_keys(wanted aioqueue.unique_keys[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE aioqueue.unique_keys AS taken SET job_id = new.job_id, until_end = new.until_end, started = new.started
    FROM unnest(wanted) AS new
    -- ANY, because the planner could meet a plain equality by reading the whole table.
    WHERE taken.key = ANY (ARRAY[new.key]) AND taken.job_id <> new.job_id AND (
        taken.started AND NOT taken.until_end
        OR (SELECT true FROM aioqueue.jobs WHERE id = taken.job_id) IS NULL
        OR (SELECT true FROM aioqueue.ending_of(taken.job_id))
        OR (SELECT is_cancelling FROM aioqueue.claim_of(taken.job_id))
        -- It has been cancelled in a transaction, or has expired, and no dispatcher has seen to that yet.
        OR EXISTS (SELECT FROM aioqueue.pending_endings WHERE job_id = taken.job_id AND ending = 'cancelled')
        OR (SELECT aioqueue.expiry(enqueued_at, scheduled_at, expires_after) <= clock_timestamp()
            FROM aioqueue.jobs WHERE id = taken.job_id AND (SELECT true FROM aioqueue.claim_of(id)) IS NULL)
        -- It is due, and only put off for a duplicate. A stream of those must not starve it.
        OR NOT taken.until_end AND (
            SELECT (SELECT coalesce(scheduled_at, enqueued_at) FROM aioqueue.jobs WHERE id = taken.job_id)
                   <= clock_timestamp()
            FROM aioqueue.scheduled_executions WHERE job_id = taken.job_id AND scheduled_at > clock_timestamp()));
END $$;

-- Takes the unique keys of jobs about to be inserted. Returns their ids, with a duplicate's replaced
-- by that of the existing job.
--
-- Locks every key's row, in sorted order, until the transaction ends. The existing job cannot start
-- while its key is locked, so it will see what this transaction wrote.
CREATE OR REPLACE FUNCTION aioqueue.take_unique_keys(ids bigint[], options aioqueue.job_options[])
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    wanted constant aioqueue.unique_keys[] := ARRAY(
        SELECT DISTINCT ON ((option).unique_key COLLATE "C") ROW(
            (option).unique_key, id, (option).until_end IS TRUE,
            -- A duplicate of such a job may come while it runs, so it need not wait for any.
            (option).until_end IS TRUE AND (option).replaces IS NOT TRUE)::aioqueue.unique_keys
        FROM (SELECT unnest(ids) AS id, unnest(options) AS option) AS call
        WHERE (option).unique_key IS NOT NULL
        ORDER BY (option).unique_key COLLATE "C", id);
    inserted integer;
BEGIN
    INSERT INTO aioqueue.unique_keys AS taken SELECT * FROM unnest(wanted)
    ON CONFLICT (key) DO UPDATE SET started = taken.started WHERE false;
    GET DIAGNOSTICS inserted = ROW_COUNT;
    IF inserted = cardinality(ids) THEN
        RETURN ids;
    END IF;

    -- A statement of its own sees the jobs that were committed while this one waited for their keys.
    PERFORM aioqueue.take_over_keys(wanted);
    RETURN ARRAY(
        SELECT coalesce((SELECT job_id FROM aioqueue.unique_keys WHERE key = (option).unique_key), id)
        FROM (SELECT unnest(ids) AS id, unnest(options) AS option) AS call);
END $$;

-- Gives existing jobs that are still waiting the arguments and time of their last duplicate. One that
-- is already blocked or ready is put off when it is claimed, which spares the caller any lock on a
-- semaphore or a shared row.
CREATE OR REPLACE FUNCTION aioqueue.debounce(
    ids bigint[], duplicates integer[], payloads text[], options aioqueue.job_options[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    n integer;
    option aioqueue.job_options;
    due_at timestamptz;
    holds_no_slot boolean;
BEGIN
    FOR n IN
        SELECT max(place) FROM unnest(duplicates) AS place WHERE (options[place]).replaces
        GROUP BY ids[place] ORDER BY ids[place]
    LOOP
        option := options[n];
        due_at := coalesce(aioqueue.due_time(option), statement_timestamp());
        UPDATE aioqueue.scheduled_executions SET scheduled_at = due_at WHERE job_id = ids[n]
        RETURNING gates_passed = 0 INTO holds_no_slot;
        CONTINUE WHEN NOT FOUND AND (SELECT started FROM aioqueue.unique_keys WHERE key = option.unique_key);

        UPDATE aioqueue.jobs
        SET arguments = payloads[n]::json, bytes = octet_length(payloads[n]), scheduled_at = due_at
        WHERE id = ids[n];
        IF holds_no_slot AND option.gate IS NOT NULL THEN
            PERFORM aioqueue.set_gates(ids[n], option);
        END IF;
    END LOOP;
END $$;

-- Marks claimed unique jobs as started. Returns those that must be put off: a debounce has moved
-- their time, or the transaction of a duplicate is still open.
CREATE OR REPLACE FUNCTION aioqueue.start_unique_jobs(ids bigint[], keys text[])
RETURNS aioqueue.postponement[] LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    locked record;
    debounced bigint[];
    postponements aioqueue.postponement[];
BEGIN
    SELECT coalesce(array_agg(ctid), '{}') AS row_ids, array_agg(job_id) AS ids INTO locked FROM (
        SELECT ctid, job_id FROM aioqueue.unique_keys
        WHERE key = ANY (keys) AND job_id = ANY (ids) AND NOT started FOR UPDATE SKIP LOCKED
    ) AS unstarted;
    IF locked.ids IS NOT NULL THEN
        -- A statement of its own sees the debounces that were committed just before the locks.
        SELECT coalesce(array_agg(id), '{}'),
               array_agg(ROW(id, date_part('epoch', scheduled_at - moment))::aioqueue.postponement)
        INTO debounced, postponements
        FROM aioqueue.jobs WHERE id = ANY (locked.ids) AND scheduled_at > moment;
        UPDATE aioqueue.unique_keys SET started = true WHERE ctid = ANY (locked.row_ids) AND job_id <> ALL (debounced);
    END IF;
    IF cardinality(locked.row_ids) < cardinality(keys) THEN
        SELECT postponements || array_agg(ROW(job_id, 0.1)::aioqueue.postponement) INTO postponements
        FROM aioqueue.unique_keys
        WHERE key = ANY (keys) AND job_id = ANY (ids) AND NOT started AND ctid <> ALL (locked.row_ids);
    END IF;
    RETURN postponements;
END $$;

-- A job that goes back without ever having run is still waiting, as far as its key goes.
CREATE OR REPLACE FUNCTION aioqueue.unstart_unique_jobs(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE aioqueue.unique_keys SET started = false WHERE key = ANY (ARRAY(
        SELECT taken.key FROM aioqueue.jobs AS job, LATERAL (
            SELECT key FROM aioqueue.unique_keys
            WHERE key = job.unique_key AND job_id = job.id AND started AND NOT until_end
            FOR UPDATE SKIP LOCKED
        ) AS taken
        WHERE job.id = ANY (ids) AND job.unique_key IS NOT NULL AND job.attempts_used = 0));
END $$;
