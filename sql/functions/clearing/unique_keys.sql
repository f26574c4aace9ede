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
