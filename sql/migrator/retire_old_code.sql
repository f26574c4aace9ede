-- Starts each breaking migration. Refuses while a process of the code that it breaks is alive,
-- and keeps such processes from registering afterwards, and so from claiming jobs.

-- The schema version that the process's code was written for. Version 1 did not record it.
ALTER TABLE aioqueue.processes ADD IF NOT EXISTS schema_version integer NOT NULL DEFAULT 1;

DO $$
DECLARE
    alive constant text := (
        SELECT string_agg(format('pid %s on %s', pid, hostname), ', ' ORDER BY id)
        FROM aioqueue.processes
        WHERE CASE
            WHEN schema_version >= {oldest_supported} THEN false
            WHEN last_heartbeat_at > clock_timestamp() - prune_after THEN true
            -- A blocked or frozen process has no heartbeat, but its session holds this lock.
            ELSE NOT pg_try_advisory_xact_lock(hashtextextended('aioqueue.processes', id))
        END);
BEGIN
    IF alive IS NOT NULL THEN
        RAISE 'Version {version} breaks older code, which is still running: %. Stop those processes and '
            'migrate again. One that was killed counts until its prune_after has passed.', alive;
    END IF;
END $$;

-- The new workers recover the jobs of these dead processes.
DELETE FROM aioqueue.processes WHERE schema_version < {oldest_supported};
ALTER TABLE aioqueue.processes
    DROP CONSTRAINT IF EXISTS code_is_new_enough_for_the_schema,
    ADD CONSTRAINT code_is_new_enough_for_the_schema CHECK (schema_version >= {oldest_supported});
