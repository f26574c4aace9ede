-- These tables turn over all the time, so vacuum by a count of dead rows, not by a share of the
-- table. Truncating would take a lock that stalls claims, to free pages that are needed again.
DO $$
DECLARE
    hot_table text;
BEGIN
    FOREACH hot_table IN ARRAY ARRAY[
        'blocked_executions', 'ready_executions', 'claimed_executions', 'finished_groups', 'slots',
        'cooldowns', 'pending_admissions', 'fair_clocks', 'enqueue_receipts', 'deleted_jobs',
        'suspended_executions', 'signals', 'signal_waits', 'notices', 'pending_endings',
        'chunk_leaders', 'chunk_visits'
    ] LOOP
        EXECUTE format(
            'ALTER TABLE aioqueue.%I SET (autovacuum_vacuum_scale_factor = 0.02,
                autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_limit = 2000,
                vacuum_truncate = false)',
            hot_table);
    END LOOP;
END $$;

-- Under a publication FOR ALL TABLES, a table without a key would refuse every delete.
ALTER TABLE aioqueue.cooldowns REPLICA IDENTITY FULL;
ALTER TABLE aioqueue.pending_admissions REPLICA IDENTITY FULL;
ALTER TABLE aioqueue.fair_clocks REPLICA IDENTITY FULL;
ALTER TABLE aioqueue.finished_groups REPLICA IDENTITY FULL;
ALTER TABLE aioqueue.notices REPLICA IDENTITY FULL;
ALTER TABLE aioqueue.pending_endings REPLICA IDENTITY FULL;
ALTER TABLE aioqueue.chunk_visits REPLICA IDENTITY FULL;
