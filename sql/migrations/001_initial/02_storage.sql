-- These tables turn over all the time, so vacuum by a count of dead rows, not by a share of the
-- table. Truncating would take a lock that stalls claims, to free pages that are needed again.
DO $$
DECLARE
    hot_table text;
BEGIN
    FOREACH hot_table IN ARRAY ARRAY[
        'ready_executions', 'scheduled_executions', 'blocked_executions', 'claimed_executions',
        'semaphores', 'cooldowns', 'pending_admissions', 'unique_keys', 'enqueue_receipts',
        'jobs', 'finished_executions'
    ] LOOP
        EXECUTE format(
            'ALTER TABLE aioqueue.%I SET (autovacuum_vacuum_scale_factor = 0.02,
                autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_limit = 2000,
                vacuum_truncate = false)',
            hot_table);
    END LOOP;
END $$;

-- A long list of holders is rewritten at every hand-over, and compressing it would cost more
-- than the rest of the admission.
ALTER TABLE aioqueue.semaphores ALTER holders SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);

-- The default method makes storing a large payload several times slower.
DO $$
BEGIN
    ALTER TABLE aioqueue.jobs ALTER arguments SET COMPRESSION lz4, ALTER errors SET COMPRESSION lz4;
    ALTER TABLE aioqueue.finished_executions ALTER result SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;  -- a server built without it
END $$;

-- Under a publication FOR ALL TABLES, a table without a key would refuse every delete.
ALTER TABLE aioqueue.cooldowns REPLICA IDENTITY FULL;
ALTER TABLE aioqueue.pending_admissions REPLICA IDENTITY FULL;
ALTER TABLE aioqueue.batch_additions REPLICA IDENTITY FULL;
