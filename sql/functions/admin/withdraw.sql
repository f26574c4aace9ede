-- These functions skip execution rows that others hold, and return the ids that they acted on. The
-- caller tries again for a job that was on the move.

-- Takes waiting jobs out of their state. Locks the semaphores of all of them, so release_jobs must
-- follow with those keys.
CREATE OR REPLACE FUNCTION aioqueue.withdraw_jobs(jobs aioqueue.leaver[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    ids constant bigint[] := ARRAY(SELECT job_id FROM unnest(jobs));
    withdrawn bigint[];
BEGIN
    PERFORM aioqueue.lock_semaphores(array_agg(gate), array_agg(key)) FROM aioqueue.slots_of(jobs);
    PERFORM aioqueue.refund_turns(ids);
    WITH scheduled AS (
        DELETE FROM aioqueue.scheduled_executions WHERE job_id = ANY (ARRAY(
            SELECT job_id FROM aioqueue.scheduled_executions WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED))
        RETURNING job_id
    ), blocked AS (
        DELETE FROM aioqueue.blocked_executions WHERE job_id = ANY (ARRAY(
            SELECT job_id FROM aioqueue.blocked_executions
            -- IS TRUE makes it a hashed filter, not a join that could walk each key's waiters.
            WHERE job_id = ANY (ids) AND (gates_passed < 0 OR key IN (SELECT key FROM aioqueue.slots_of(jobs))) IS TRUE
            FOR UPDATE SKIP LOCKED))
        RETURNING job_id
    )
    SELECT ARRAY(TABLE scheduled UNION ALL TABLE blocked) INTO withdrawn;
    RETURN withdrawn || aioqueue.cut_from_runs(jobs) || ARRAY(
        SELECT job_id FROM aioqueue.unsuspend(ARRAY(
            SELECT job_id FROM aioqueue.suspended_executions WHERE job_id = ANY (ids) FOR UPDATE SKIP LOCKED)));
END $$;

-- Takes jobs out of their runs, and puts back what is left of those.
CREATE OR REPLACE FUNCTION aioqueue.cut_from_runs(jobs aioqueue.leaver[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    cut constant int8multirange := (SELECT range_agg(int8range(job_id, job_id + 1)) FROM unnest(jobs));
    locked constant tid[] := ARRAY(
        SELECT ctid FROM aioqueue.ready_executions
        WHERE ctid = ANY (ARRAY(SELECT row_id FROM unnest(jobs), aioqueue.run_of(job_id, priority)))
        FOR UPDATE SKIP LOCKED);
    runs aioqueue.ready_executions[];
BEGIN
    WITH taken AS (DELETE FROM aioqueue.ready_executions WHERE ctid = ANY (locked) RETURNING ready_executions AS run)
    SELECT array_agg(run) INTO runs FROM taken;

    INSERT INTO aioqueue.ready_executions (first_id, last_id, ready_at, turn, priority, bytes, queue, task)
    SELECT lower(rest), upper(rest) - 1, ready_at, turn, priority, bytes, queue, task
    FROM unnest(runs), unnest(int8multirange(int8range(first_id, last_id + 1)) - cut) AS rest;
    RETURN ARRAY(SELECT id FROM unnest(runs), generate_series(first_id, last_id) AS id WHERE id <@ cut);
END $$;

-- Asks the workers of running jobs to interrupt them.
CREATE OR REPLACE FUNCTION aioqueue.mark_cancelling(job_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    locked constant tid[] := ARRAY(
        SELECT ctid FROM aioqueue.claimed_executions
        WHERE ctid = ANY (ARRAY(SELECT row_id FROM unnest(job_ids) AS id, aioqueue.claim_of(id)))
        FOR UPDATE SKIP LOCKED);
    marked constant bigint[] := ARRAY(
        SELECT unnest(ids) FROM aioqueue.claimed_executions WHERE ctid = ANY (locked)
        INTERSECT SELECT unnest(job_ids));
BEGIN
    UPDATE aioqueue.claimed_executions
    SET cancelling = ARRAY(SELECT id FROM unnest(ids) AS id WHERE id = ANY (marked || cancelling))
    WHERE ctid = ANY (locked);
    RETURN marked;
END $$;
