-- Clears the way for reshaping the tables. All of them are locked first, so that meeting a
-- caller's open transaction costs no work. `jobs` leads, as it does in an enqueue.
LOCK aioqueue.jobs, aioqueue.unique_keys, aioqueue.ready_executions, aioqueue.scheduled_executions,
    aioqueue.blocked_executions, aioqueue.claimed_executions, aioqueue.failed_executions,
    aioqueue.finished_executions, aioqueue.semaphores, aioqueue.cooldowns,
    aioqueue.pending_admissions, aioqueue.batches, aioqueue.batch_additions,
    aioqueue.enqueue_receipts, aioqueue.pauses, aioqueue.recurring_tasks,
    aioqueue.recurring_executions, aioqueue.activity;

-- The view and the function `enqueue` are public, so users' objects and grants may depend on them,
-- and they are only ever replaced. Until then, the view lets go of the tables.
CREATE OR REPLACE VIEW aioqueue.job_states AS
SELECT NULL::bigint AS id, NULL::text AS state, NULL::text COLLATE "C" AS task,
       NULL::text COLLATE "C" AS queue, NULL::integer AS priority, NULL::json AS arguments,
       NULL::integer AS attempts, NULL::jsonb AS errors, NULL::jsonb AS progress,
       NULL::json AS result, NULL::timestamptz AS enqueued_at, NULL::timestamptz AS scheduled_at,
       NULL::timestamptz AS started_at, NULL::timestamptz AS finished_at,
       NULL::bigint AS process_id, NULL::bigint AS batch_id
WHERE false;

DROP TRIGGER IF EXISTS cascade_deleted_jobs ON aioqueue.jobs;
DROP TRIGGER IF EXISTS cascade_truncated_jobs ON aioqueue.jobs;

-- By name, since the schema may hold a user's own functions too. A new database has none of these.
DO $$
DECLARE
    signature regprocedure;
BEGIN
    FOR signature IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'aioqueue.jobs'::regclass)
          AND proname IN (
            'act_on_jobs', 'admit', 'adopt_jobs', 'apply_outcomes', 'apply_terms',
            'cascade_deleted_jobs', 'cascade_truncated_jobs', 'clear_finished', 'count_members',
            'delete_bare_jobs', 'describe_job', 'dispatch', 'due_time', 'end_jobs', 'exchange',
            'fire_schedules', 'gate_keys', 'has_ended', 'hasten_jobs', 'insert_jobs',
            'insert_stored_jobs', 'is_free', 'is_known', 'lock_ready', 'lock_semaphores',
            'place_jobs', 'release_links', 'replace_twins', 'retry_jobs', 'run_schedule', 'settle',
            'split', 'start_unique_jobs', 'submit_jobs', 'sweep_unique_keys', 'take_unique_keys',
            'withdraw_jobs')
    LOOP
        EXECUTE format('DROP FUNCTION %s', signature);
    END LOOP;
END $$;

DROP TYPE IF EXISTS aioqueue.departure;
