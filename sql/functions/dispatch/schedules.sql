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
    inserted record;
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

    IF jobs IS NULL THEN
        RETURN 0;
    END IF;
    inserted := aioqueue.insert_stored_jobs(jobs, metadata);
    INSERT INTO aioqueue.recurring_executions (job_id, run_at, task_key)
    SELECT id, (tick ->> 'tick')::timestamptz, tick ->> 'schedule'
    FROM unnest(inserted.ids, metadata) WITH ORDINALITY AS job (id, tick, place)
    WHERE place <> ALL (coalesce(inserted.duplicates, '{}'));
    GET DIAGNOSTICS enqueued = ROW_COUNT;
    RETURN enqueued;
END $$;

-- Enqueues an extra run, which leaves the schedule's ticks as they are. `job_id` is null if there is
-- no such schedule.
CREATE OR REPLACE FUNCTION aioqueue.run_schedule(
    schedule text, tick timestamptz, OUT job_id bigint, OUT is_duplicate boolean
) LANGUAGE plpgsql
-- The job may be unique, and a caller may hold its key.
SET lock_timeout = '250ms'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    SELECT ids[1], duplicates IS NOT NULL INTO job_id, is_duplicate
    FROM aioqueue.recurring_tasks,
         aioqueue.insert_stored_jobs(ARRAY[job], ARRAY[jsonb_build_object('schedule', key, 'tick', tick)])
    WHERE key = schedule;
END $$;
