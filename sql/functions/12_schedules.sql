-- Enqueues ticks. `firings` is [{key, declared_at, due_at, next_run_at, ticks}]. A schedule only
-- moves on from the very state that was read, so of several schedulers one enqueues a tick,
-- and none does if the schedule was edited in between. Returns how many jobs that made.
CREATE OR REPLACE FUNCTION aioqueue.fire_schedules(firings jsonb) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    firing record;
    stored jsonb;
    jobs jsonb[];
    metadata jsonb[];
    enqueued integer;
BEGIN
    -- A job may be unique, and a caller may hold its key.
    SET LOCAL lock_timeout = '100ms';
    FOR firing IN
        SELECT * FROM jsonb_to_recordset(firings) AS (
            key text, declared_at timestamptz, due_at timestamptz, next_run_at timestamptz,
            ticks timestamptz[])
    LOOP
        UPDATE aioqueue.recurring_tasks
        SET next_run_at = firing.next_run_at,
            last_run_at = coalesce(firing.ticks[cardinality(firing.ticks)], last_run_at)
        WHERE key = (
            SELECT key FROM aioqueue.recurring_tasks
            WHERE key = firing.key AND declared_at = firing.declared_at
              AND next_run_at - firing.due_at = '0'
            FOR UPDATE SKIP LOCKED)
        RETURNING job INTO stored;
        CONTINUE WHEN NOT FOUND;
        FOR n IN 1 .. cardinality(firing.ticks) LOOP
            jobs := array_append(jobs, stored);
            metadata := array_append(
                metadata, jsonb_build_object('schedule', firing.key, 'tick', firing.ticks[n]));
        END LOOP;
    END LOOP;

    INSERT INTO aioqueue.recurring_executions (job_id, run_at, task_key)
    SELECT id, (tick ->> 'tick')::timestamptz, tick ->> 'schedule'
    FROM unnest(aioqueue.insert_stored_jobs(jobs, metadata), metadata) AS job (id, tick)
    WHERE id > 0;
    GET DIAGNOSTICS enqueued = ROW_COUNT;
    RETURN enqueued;
END $$;

-- Enqueues an extra run, which leaves the schedule's ticks as they are. Returns the job's id,
-- negated for a duplicate, or null if there is no such schedule.
CREATE OR REPLACE FUNCTION aioqueue.run_schedule(schedule text, tick timestamptz) RETURNS bigint LANGUAGE sql
-- The job may be unique, and a caller may hold its key.
SET lock_timeout = '250ms' AS $$
    SELECT (aioqueue.insert_stored_jobs(
        ARRAY[job], ARRAY[jsonb_build_object('schedule', key, 'tick', tick)]))[1]
    FROM aioqueue.recurring_tasks WHERE key = schedule
$$;
