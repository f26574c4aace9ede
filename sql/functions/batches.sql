-- Keeps a batch from finishing until this transaction ends. False if it is too late for that.
CREATE OR REPLACE FUNCTION aioqueue.hold_batch_open(batch bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(aioqueue.lock_id('batches', batch));
    RETURN EXISTS (SELECT FROM aioqueue.batches WHERE id = batch AND finished_at IS NULL);
END $$;

-- Counts new members into a running batch or, given its callbacks, into a new one.
CREATE OR REPLACE FUNCTION aioqueue.enrol_members(batch bigint, members integer, callbacks jsonb)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF callbacks IS NULL THEN
        INSERT INTO aioqueue.batch_additions (batch_id, members) VALUES (batch, members);
        RETURN;
    END IF;
    INSERT INTO aioqueue.batches (id, total, callbacks) VALUES (batch, members, callbacks);
    IF members = 0 THEN
        PERFORM aioqueue.count_members(batch, 0, 0);
    END IF;
END $$;

-- Counts members that have ended, and finishes the batch after the last one. The lock on the batch's
-- row makes that happen once.
CREATE OR REPLACE FUNCTION aioqueue.count_members(batch bigint, successes bigint, failures bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    counted aioqueue.batches;
    added bigint;
BEGIN
    PERFORM FROM aioqueue.batches WHERE id = batch FOR UPDATE;
    WITH addition AS (DELETE FROM aioqueue.batch_additions WHERE batch_id = batch RETURNING members)
    SELECT coalesce(sum(members), 0) INTO added FROM addition;

    UPDATE aioqueue.batches
    SET total = total + added, succeeded = succeeded + successes, failed = failed + failures,
        is_closing = finished_at IS NULL AND succeeded + successes + failed + failures = total + added
    WHERE id = batch
    RETURNING * INTO counted;

    -- While a transaction that adds members is open, the dispatcher keeps trying.
    IF counted.is_closing AND pg_try_advisory_xact_lock(aioqueue.lock_id('batches', batch)) THEN
        PERFORM aioqueue.finish_batch(counted)
        WHERE NOT EXISTS (SELECT FROM aioqueue.batch_additions WHERE batch_id = batch);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.finish_batch(batch aioqueue.batches) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    due constant jsonb[] := array_remove(ARRAY[
        batch.callbacks -> CASE WHEN batch.failed = 0 THEN 'success' ELSE 'failure' END,
        batch.callbacks -> 'finish'], NULL);
    callback_ids bigint[];
BEGIN
    IF due <> '{}' THEN
        callback_ids := (aioqueue.insert_stored_jobs(
            due, array_fill(jsonb_build_object('batch', batch.id), ARRAY[cardinality(due)]))).ids;
    END IF;
    UPDATE aioqueue.batches SET finished_at = clock_timestamp(), is_closing = false, called = callback_ids
    WHERE id = batch.id;
END $$;

-- Finishes the batches that were held open for nothing. Returns whether there were any.
CREATE OR REPLACE FUNCTION aioqueue.close_batches(most integer) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM aioqueue.count_members(id, 0, 0) FROM (
        SELECT id FROM aioqueue.batches
        WHERE is_closing AND pg_try_advisory_xact_lock(aioqueue.lock_id('batches', id))
        ORDER BY id LIMIT most FOR UPDATE SKIP LOCKED
    ) AS closing;
    RETURN FOUND;
END $$;
