-- These functions skip execution rows that others hold and return the ids that they acted on.
-- The caller tries again for a job that was on the move.

-- Deletes the scheduled, blocked and ready rows of jobs. Returns the ids that had one. Locks
-- the semaphores of all the jobs, so release_links must follow with the same gates.
CREATE OR REPLACE FUNCTION aioqueue.withdraw_jobs(
    departures aioqueue.departure[], queues text[], priorities integer[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    ids constant bigint[] := ARRAY(SELECT job_id FROM unnest(departures));
    keys constant text[] := aioqueue.gate_keys(departures);
    withdrawn bigint[];
BEGIN
    PERFORM aioqueue.lock_semaphores(keys);
    WITH scheduled AS (
        DELETE FROM aioqueue.scheduled_executions WHERE job_id = ANY (ARRAY(
            SELECT job_id FROM aioqueue.scheduled_executions
            WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED))
        RETURNING job_id
    ), blocked AS (
        DELETE FROM aioqueue.blocked_executions
        -- IS TRUE makes it a hashed filter, not a join that could walk each key's waiters.
        WHERE job_id = ANY (ids) AND (key IN (SELECT unnest(keys))) IS TRUE
        RETURNING job_id
    ), ready AS (
        DELETE FROM aioqueue.ready_executions WHERE ctid = ANY (ARRAY(
            SELECT row_id FROM unnest(ids, queues, priorities) AS job (id, queue, priority), LATERAL (
                SELECT ctid AS row_id FROM aioqueue.ready_executions AS ready
                WHERE (ready.queue, ready.priority, ready.job_id) = (job.queue, job.priority, job.id)
                FOR UPDATE SKIP LOCKED
            ) AS locked))
        RETURNING job_id
    )
    SELECT ARRAY(TABLE scheduled UNION ALL TABLE blocked UNION ALL TABLE ready) INTO withdrawn;
    RETURN withdrawn;
END $$;

-- Ends jobs as discarded (waiting or failed ones) or cancelled (waiting or running ones). A
-- running job is only marked: its worker interrupts it.
CREATE OR REPLACE FUNCTION aioqueue.end_jobs(ids bigint[], new_state text) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    departures aioqueue.departure[];
    queues text[];
    priorities integer[];
    withdrawn bigint[];
    others bigint[];
BEGIN
    IF new_state = 'cancelled' THEN
        WITH marked AS (
            UPDATE aioqueue.claimed_executions SET cancelling = true WHERE job_id = ANY (ARRAY(
                SELECT job_id FROM aioqueue.claimed_executions
                WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED))
            RETURNING job_id
        )
        SELECT array_agg(job_id) INTO others FROM marked;
    ELSE
        WITH failed AS (
            DELETE FROM aioqueue.failed_executions WHERE job_id = ANY (ARRAY(
                SELECT job_id FROM aioqueue.failed_executions
                WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED))
            RETURNING job_id, started_at
        ), ended AS (
            INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state)
            SELECT job_id, started_at, clock_timestamp(), new_state FROM failed
        )
        SELECT array_agg(job_id) INTO others FROM failed;
    END IF;

    SELECT array_agg((id, gates, unique_key, batch_id, new_state)::aioqueue.departure),
           array_agg(queue), array_agg(priority)
    INTO departures, queues, priorities
    FROM aioqueue.jobs WHERE id = ANY (ids);
    withdrawn := aioqueue.withdraw_jobs(departures, queues, priorities);

    INSERT INTO aioqueue.finished_executions (job_id, finished_at, state)
    SELECT unnest(withdrawn), clock_timestamp(), new_state;
    PERFORM aioqueue.release_links(
        -- Read again, since a debounce or a worker may have changed a job's gates meanwhile.
        ARRAY(SELECT (id, gates, unique_key, batch_id, new_state)::aioqueue.departure
              FROM aioqueue.jobs WHERE id = ANY (withdrawn)),
        keys => aioqueue.gate_keys(departures));
    RETURN withdrawn || others;
END $$;

-- Gives failed jobs a fresh set of attempts.
CREATE OR REPLACE FUNCTION aioqueue.retry_jobs(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    retried bigint[];
    batch record;
BEGIN
    WITH failed AS (
        DELETE FROM aioqueue.failed_executions WHERE job_id = ANY (ARRAY(
            SELECT job_id FROM aioqueue.failed_executions
            WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED))
        RETURNING job_id
    )
    SELECT coalesce(array_agg(job_id), '{}') INTO retried FROM failed;
    UPDATE aioqueue.jobs SET attempts_used = 0 WHERE id = ANY (retried);
    PERFORM aioqueue.place_jobs(retried);

    FOR batch IN
        SELECT batch_id, count(*) AS members FROM aioqueue.jobs
        WHERE id = ANY (retried) AND batch_id IS NOT NULL GROUP BY batch_id ORDER BY batch_id
    LOOP
        PERFORM aioqueue.count_members(batch.batch_id, 0, -batch.members);
    END LOOP;
    RETURN retried;
END $$;

-- Makes scheduled jobs due now.
CREATE OR REPLACE FUNCTION aioqueue.hasten_jobs(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    hastened bigint[];
BEGIN
    WITH scheduled AS (
        DELETE FROM aioqueue.scheduled_executions WHERE job_id = ANY (ARRAY(
            SELECT job_id FROM aioqueue.scheduled_executions
            WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED))
        RETURNING job_id
    )
    SELECT coalesce(array_agg(job_id), '{}') INTO hastened FROM scheduled;
    UPDATE aioqueue.jobs SET scheduled_at = now() WHERE id = ANY (hastened) AND scheduled_at > now();
    PERFORM aioqueue.place_jobs(hastened);
    RETURN hastened;
END $$;

-- Applies an action of jobs.admin without waiting long for anyone's open transaction.
CREATE OR REPLACE FUNCTION aioqueue.act_on_jobs(action text, ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql
-- A job that is being deleted by hand keeps its semaphores and its batch locked.
SET lock_timeout = '250ms'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF action IN ('retry', 'run_now') THEN
        -- These two update the job's own row, which a debounce locks.
        ids := ARRAY(SELECT id FROM aioqueue.jobs WHERE id = ANY (ids) FOR NO KEY UPDATE SKIP LOCKED);
    END IF;
    CASE action
        WHEN 'retry' THEN RETURN aioqueue.retry_jobs(ids);
        WHEN 'run_now' THEN RETURN aioqueue.hasten_jobs(ids);
        WHEN 'discard' THEN RETURN aioqueue.end_jobs(ids, 'discarded');
        WHEN 'cancel' THEN RETURN aioqueue.end_jobs(ids, 'cancelled');
    END CASE;
END $$;
