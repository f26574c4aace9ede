-- Deleting a job deletes its history at once. A job that had not ended shares rows and locks with the
-- workers, which the deleting transaction must not hold, so it leaves a note for a dispatcher.
CREATE OR REPLACE FUNCTION aioqueue.cascade_deleted_jobs() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    ids constant bigint[] := ARRAY(SELECT id FROM deleted);
BEGIN
    -- In a copy that has been set aside under another name, the rest would act on the live tables.
    IF TG_TABLE_SCHEMA <> (parse_ident('aioqueue.jobs'))[1] THEN
        RETURN NULL;
    END IF;
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        PERFORM aioqueue.check_batches_unchanged(ARRAY(
            SELECT DISTINCT batch_id FROM deleted
            WHERE batch_id IS NOT NULL AND (SELECT true FROM aioqueue.ending_of(id)) IS NULL));
    END IF;
    INSERT INTO aioqueue.deleted_jobs (
        id, priority, is_ordered, gate, gate_key, next_gate, next_gate_key, unique_key, batch_id)
    SELECT id, priority, is_ordered, gate, gate_key, next_gate, next_gate_key, unique_key, batch_id
    FROM deleted WHERE (SELECT true FROM aioqueue.ending_of(id)) IS NULL;
    PERFORM aioqueue.leave_notice('abandoned', array_agg(id)) FROM deleted
    WHERE (SELECT state = 'finished' FROM aioqueue.ending_of(id)) IS NOT TRUE;
    PERFORM aioqueue.note_cleared(array_agg(id)) FROM deleted WHERE (SELECT true FROM aioqueue.ending_of(id));
    DELETE FROM aioqueue.recurring_executions WHERE job_id = ANY (ids);
    DELETE FROM aioqueue.finished_executions WHERE job_id = ANY (ids);
    DELETE FROM aioqueue.failed_executions WHERE job_id = ANY (ids);
    RETURN NULL;
END $$;

-- A member that has ended since the transaction's snapshot would be counted a second time. Raises a
-- serialization failure if one of the batches has counted any since then, and keeps no lock.
CREATE OR REPLACE FUNCTION aioqueue.check_batches_unchanged(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM aioqueue.batches WHERE id = ANY (ids) FOR SHARE SKIP LOCKED;
    RAISE 'unlock';
EXCEPTION WHEN raise_exception THEN
END $$;

CREATE OR REPLACE TRIGGER cascade_deleted_jobs AFTER DELETE ON aioqueue.jobs
REFERENCING OLD TABLE AS deleted FOR EACH STATEMENT
WHEN (current_setting('aioqueue_cascade.skip', true) IS DISTINCT FROM 'on')
EXECUTE FUNCTION aioqueue.cascade_deleted_jobs();

-- Frees what deleted jobs hold. A running one is interrupted, and keeps its slots until it has ended.
-- Returns whether it freed or interrupted any.
CREATE OR REPLACE FUNCTION aioqueue.sweep_deleted_jobs(most integer) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    noted constant aioqueue.leaver[] := ARRAY(
        -- Whether one has started is not known, so it counts against its rate unless it is withdrawn.
        SELECT ROW(id, priority, is_ordered, gate, gate_key, next_gate, next_gate_key, unique_key, batch_id,
                   'cancelled', true, NULL, true)::aioqueue.leaver
        FROM aioqueue.deleted_jobs WHERE (SELECT is_cancelling FROM aioqueue.claim_of(id)) IS NOT TRUE
        ORDER BY id LIMIT most FOR UPDATE SKIP LOCKED);
    interrupted constant bigint[] := aioqueue.mark_cancelling(ARRAY(SELECT job_id FROM unnest(noted)));
    withdrawn bigint[];
    gone aioqueue.leaver[];
BEGIN
    withdrawn := aioqueue.withdraw_jobs(noted);
    -- One statement, so that a job which is moving between states is not missed.
    gone := ARRAY(
        SELECT ROW(job_id, priority, is_ordered, gate, gate_key, next_gate, next_gate_key, unique_key, batch_id,
                   ending, job_id <> ALL (withdrawn), NULL, is_chunked)::aioqueue.leaver
        FROM unnest(noted) AS job
        WHERE coalesce(
            (SELECT true FROM aioqueue.scheduled_executions WHERE job_id = job.job_id),
            (SELECT true FROM aioqueue.blocked_executions WHERE job_id = job.job_id),
            (SELECT true FROM aioqueue.suspended_executions WHERE job_id = job.job_id),
            (SELECT true FROM aioqueue.run_of(job_id, priority)),
            (SELECT true FROM aioqueue.claim_of(job_id))) IS NULL);
    DELETE FROM aioqueue.deleted_jobs WHERE id = ANY (ARRAY(SELECT job_id FROM unnest(gone)));
    -- Again, for the children that a running one has made since.
    PERFORM aioqueue.leave_notice('abandoned', array_agg(job_id)), aioqueue.note_cleared(array_agg(job_id))
    FROM unnest(gone);
    PERFORM aioqueue.release_jobs(gone, aioqueue.keys_of(noted));
    RETURN gone <> '{}' OR interrupted <> '{}';
END $$;

CREATE OR REPLACE FUNCTION aioqueue.cascade_truncated_jobs() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    dependent text;
BEGIN
    IF TG_TABLE_SCHEMA <> (parse_ident('aioqueue.jobs'))[1] THEN
        RETURN NULL;
    END IF;
    FOREACH dependent IN ARRAY ARRAY[
        'scheduled_executions', 'blocked_executions', 'ready_executions', 'claimed_executions',
        'failed_executions', 'finished_executions', 'finished_groups', 'recurring_executions', 'deleted_jobs',
        'slots', 'semaphores', 'cooldowns', 'fair_clocks', 'unique_keys', 'batch_additions', 'batches',
        'suspended_executions', 'steps', 'signal_waits', 'children', 'dependencies', 'notices', 'pending_endings',
        'chunk_leaders', 'chunk_visits', 'manual_actions'
    ] LOOP
        -- Deleted, since a table that is named in the same TRUNCATE cannot be truncated here.
        EXECUTE format('DELETE FROM %I.%I', TG_TABLE_SCHEMA, dependent);
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER cascade_truncated_jobs AFTER TRUNCATE ON aioqueue.jobs
FOR EACH STATEMENT EXECUTE FUNCTION aioqueue.cascade_truncated_jobs();
