-- Deletes up to `batch_size` jobs that ended more than `age` ago. Returns how many.
CREATE OR REPLACE FUNCTION aioqueue.clear_finished(age interval, batch_size integer)
RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    cleared bigint[];
BEGIN
    WITH expired AS (
        DELETE FROM aioqueue.finished_executions WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.finished_executions
            WHERE finished_at <= now() - age
              -- Passes over a job whose own row a caller holds, but not one whose row is gone.
              AND coalesce((SELECT true FROM aioqueue.jobs WHERE id = job_id FOR UPDATE SKIP LOCKED),
                           (SELECT false FROM aioqueue.jobs WHERE id = job_id), true)
            ORDER BY finished_at LIMIT batch_size FOR UPDATE SKIP LOCKED))
        RETURNING job_id
    )
    SELECT array_agg(job_id) INTO cleared FROM expired;
    IF cleared IS NOT NULL THEN
        PERFORM aioqueue.delete_bare_jobs(cleared);
    END IF;
    RETURN coalesce(cardinality(cleared), 0);
END $$;

-- Deletes the keys that ended jobs have left behind, among the `size` keys that follow `after`.
-- Skips locked rows. Returns where to go on, which after the last key is the start.
CREATE OR REPLACE FUNCTION aioqueue.sweep_unique_keys(after text, size integer) RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    last_key text;
BEGIN
    WITH seen AS (
        SELECT key, job_id FROM aioqueue.unique_keys WHERE key > after ORDER BY key LIMIT size
    ), spent AS MATERIALIZED (
        SELECT key, job_id FROM seen WHERE aioqueue.has_ended(job_id)
    ), swept AS (
        DELETE FROM aioqueue.unique_keys WHERE key = ANY (ARRAY(
            SELECT locked.key FROM spent, LATERAL (
                -- By job as well, since a new one may have taken the key after it was seen.
                SELECT key FROM aioqueue.unique_keys
                WHERE key = spent.key AND job_id = spent.job_id FOR UPDATE SKIP LOCKED
            ) AS locked))
    )
    SELECT max(key) INTO last_key FROM seen HAVING count(*) = size;
    RETURN coalesce(last_key, '');
END $$;
