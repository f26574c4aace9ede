-- Jobs that are to end without anyone waiting for that: the expired, and the cancelled whose canceller may
-- not lock them.

CREATE OR REPLACE FUNCTION aioqueue.request_cancellations(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.pending_endings (job_id, due_at, ending) SELECT unnest(ids), '-infinity', 'cancelled';
END $$;

-- In a caller's transaction. False if the job has ended.
CREATE OR REPLACE FUNCTION aioqueue.cancel_at_commit(job_id bigint) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM aioqueue.request_cancellations(ARRAY[job_id]) WHERE NOT aioqueue.has_ended(job_id);
    RETURN FOUND;
END $$;

-- Keeps the claimed jobs whose cancellation has been committed from starting.
CREATE OR REPLACE FUNCTION aioqueue.withhold_cancelled(INOUT claim aioqueue.claim) LANGUAGE plpgsql AS $$
BEGIN
    SELECT coalesce(claim.postponements::jsonb, '[]') || coalesce(jsonb_agg(ROW(id, 0)::aioqueue.postponement), '[]')
    INTO claim.postponements
    FROM unnest(aioqueue.mark_cancelling(ARRAY(
        SELECT job_id FROM aioqueue.pending_endings WHERE job_id = ANY (claim.ids) AND ending = 'cancelled'
        ORDER BY job_id))) AS id;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.watch_expiry(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.pending_endings (job_id, due_at, ending)
    SELECT id, aioqueue.expiry(enqueued_at, scheduled_at, expires_after), 'discarded' FROM aioqueue.jobs
    WHERE id = ANY (ids) AND expires_after IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.first_pending_ending(of_ending text) RETURNS TABLE (due_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT due_at FROM aioqueue.pending_endings WHERE ending = of_ending ORDER BY due_at LIMIT 1
$$;

-- Locks and returns the first due rows of one kind.
CREATE OR REPLACE FUNCTION aioqueue.due_endings(of_ending text, most integer, OUT row_ids tid[], OUT ids bigint[])
LANGUAGE plpgsql AS $$
BEGIN
    SELECT array_agg(ctid), array_agg(DISTINCT job_id) INTO row_ids, ids FROM (
        SELECT ctid, job_id FROM aioqueue.pending_endings WHERE ending = of_ending AND due_at <= now()
        ORDER BY due_at LIMIT most FOR UPDATE SKIP LOCKED
    ) AS due;
END $$;

-- These two are a dispatcher's steps. They leave a job that is on the move for the next one, and return
-- whether they got anywhere.

CREATE OR REPLACE FUNCTION aioqueue.apply_cancellations(most integer) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    due constant record := aioqueue.due_endings('cancelled', most);
    cancelled constant bigint[] := aioqueue.cancel_jobs(due.ids);
BEGIN
    DELETE FROM aioqueue.pending_endings
    WHERE ctid = ANY (due.row_ids) AND (job_id IN (SELECT unnest(cancelled)) OR aioqueue.has_ended(job_id));
    RETURN FOUND;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.expire_jobs(most integer) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    due constant record := aioqueue.due_endings('discarded', most);
    -- The lock keeps a job from starting and coming back for a retry meanwhile.
    expired constant bigint[] := aioqueue.end_waiting_jobs(ARRAY(
        SELECT id FROM aioqueue.jobs
        WHERE id = ANY (due.ids) AND aioqueue.expiry(enqueued_at, scheduled_at, expires_after) <= now()
          AND (SELECT true FROM aioqueue.claim_of(id)) IS NULL
        FOR NO KEY UPDATE SKIP LOCKED), 'discarded');
BEGIN
    DELETE FROM aioqueue.pending_endings WHERE ctid = ANY (due.row_ids);
    -- Those that a debounce has put off, or that were locked.
    INSERT INTO aioqueue.pending_endings (job_id, due_at, ending)
    SELECT id, greatest(aioqueue.expiry(enqueued_at, scheduled_at, expires_after), now() + '0.1 seconds'), 'discarded'
    FROM aioqueue.jobs
    WHERE id = ANY (due.ids) AND expires_after IS NOT NULL AND id NOT IN (SELECT unnest(expired))
      AND (SELECT true FROM aioqueue.claim_of(id)) IS NULL AND (SELECT true FROM aioqueue.ending_of(id)) IS NULL;
    RETURN due.ids IS NOT NULL;
END $$;
