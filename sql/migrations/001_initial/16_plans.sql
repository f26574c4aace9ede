-- The tables swing between empty and millions of rows faster than their statistics follow, and
-- a plan made for an empty table would be kept. So each function that is called from outside
-- pins the planner to index scans, for itself and for what it calls. Unlike a session's setting,
-- that is safe through a pooler and inside a caller's transaction.
DO $$
DECLARE
    entry_point text;
BEGIN
    FOREACH entry_point IN ARRAY ARRAY[
        'submit_jobs', 'enqueue', 'exchange', 'settle', 'dispatch', 'adopt_jobs', 'fire_schedules',
        'clear_finished', 'sweep_unique_keys', 'act_on_jobs', 'apply_terms', 'insert_stored_jobs',
        'cascade_deleted_jobs'
    ] LOOP
        EXECUTE format(
            'ALTER FUNCTION aioqueue.%I SET enable_seqscan = off SET enable_bitmapscan = off
                SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan',
            entry_point);
    END LOOP;
END $$;
