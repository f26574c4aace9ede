-- Applies an action of jobs.admin without waiting long for anyone's open transaction. Skips the jobs
-- that are on the move, and returns the ids that it acted on.
CREATE OR REPLACE FUNCTION aioqueue.act_on_jobs(action text, ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql
-- A member of a batch may be locked by a transaction that is deleting it.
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
        WHEN 'discard' THEN RETURN aioqueue.discard_failed_jobs(ids) || aioqueue.end_waiting_jobs(ids, 'discarded');
        WHEN 'cancel' THEN RETURN aioqueue.cancel_jobs(ids);
    END CASE;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.cancel_jobs(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    -- A claim may outlive a job that was deleted by hand.
    claimed constant bigint[] := aioqueue.mark_cancelling(ids);
BEGIN
    RETURN ARRAY(SELECT id FROM aioqueue.jobs WHERE id = ANY (claimed)) || aioqueue.end_waiting_jobs(ids, 'cancelled');
END $$;

CREATE OR REPLACE FUNCTION aioqueue.end_waiting_jobs(ids bigint[], new_state text)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    jobs constant aioqueue.leaver[] := ARRAY(
        SELECT ROW(id, priority, is_ordered, gate, gate_key, next_gate, next_gate_key, NULL, NULL, NULL, NULL, NULL, NULL)
               ::aioqueue.leaver
        FROM aioqueue.jobs WHERE id = ANY (ids));
    withdrawn constant bigint[] := aioqueue.withdraw_jobs(jobs);
BEGIN
    INSERT INTO aioqueue.finished_executions (job_id, finished_at, state)
    SELECT unnest(withdrawn), clock_timestamp(), new_state;
    PERFORM aioqueue.leave_notice('abandoned', withdrawn);
    -- Read again, since a debounce or a worker may have changed a job's gates meanwhile.
    PERFORM aioqueue.release_jobs(aioqueue.leavers_of(withdrawn, new_state), aioqueue.keys_of(jobs));
    RETURN withdrawn;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.discard_failed_jobs(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    locked constant bigint[] := ARRAY(
        SELECT job_id FROM aioqueue.failed_executions WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED);
BEGIN
    WITH failed AS (DELETE FROM aioqueue.failed_executions WHERE job_id = ANY (locked) RETURNING *)
    INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state)
    SELECT job_id, started_at, clock_timestamp(), 'discarded' FROM failed;
    PERFORM aioqueue.leave_notice('abandoned', locked);
    RETURN locked;
END $$;

-- Gives failed jobs a fresh set of attempts.
CREATE OR REPLACE FUNCTION aioqueue.retry_jobs(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    retried constant bigint[] := ARRAY(
        SELECT job_id FROM aioqueue.failed_executions WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM aioqueue.failed_executions WHERE job_id = ANY (retried);
    UPDATE aioqueue.jobs SET attempts_used = 0, errors_by_rule = NULL WHERE id = ANY (retried);
    PERFORM aioqueue.reopen_children(retried);
    PERFORM aioqueue.place_jobs(ARRAY(SELECT ROW(unnest(retried), NULL, 0, false)::aioqueue.placement));
    PERFORM aioqueue.count_members(batch_id, 0, -members) FROM (
        SELECT batch_id, count(*) AS members FROM aioqueue.jobs
        WHERE id = ANY (retried) AND batch_id IS NOT NULL GROUP BY batch_id ORDER BY batch_id
    ) AS batch;
    RETURN retried;
END $$;

-- Makes scheduled jobs due now.
CREATE OR REPLACE FUNCTION aioqueue.hasten_jobs(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    hastened constant bigint[] := ARRAY(
        SELECT job_id FROM aioqueue.scheduled_executions WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED);
BEGIN
    UPDATE aioqueue.jobs SET scheduled_at = now() WHERE id = ANY (hastened) AND scheduled_at > now();
    PERFORM aioqueue.move_scheduled(hastened);
    RETURN hastened;
END $$;
