-- Only for a test's own database. The clock cannot be put forward, so the stored times are put back.
CREATE FUNCTION aioqueue.skip_time(skipped interval) RETURNS void LANGUAGE plpgsql
-- A dispatcher locks in another order. This gives way before either is taken for a deadlock.
SET lock_timeout = '100ms' AS $$
DECLARE
    -- Python has no earlier year.
    earliest constant timestamptz := '0002-01-01';
    statement text;
BEGIN
    FOR statement IN
        SELECT format('UPDATE aioqueue.%I SET %2$I = greatest(%2$I, $2 + $1) - $1 WHERE %2$I > $2', relname, attname)
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'aioqueue.jobs'::regclass)
          AND relkind = 'r' AND atttypid = 'timestamptz'::regtype
          -- Heartbeats and statistics keep to real time, and the sandbox works ticks out by itself.
          AND relname <> ALL (ARRAY['processes', 'unknown_tasks', 'activity', 'backlogs', 'run_totals',
                                    'recurring_tasks', 'recurring_executions', 'migrations'])
    LOOP
        EXECUTE statement USING skipped, earliest;
    END LOOP;
END $$
