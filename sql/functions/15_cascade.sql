-- Deleting a job deletes its execution row and frees what it held. A row that is on the move
-- is skipped, so the search repeats. One that stays locked belongs to a worker that is waiting
-- for the job's own row, and which drops it on finding that gone.
CREATE OR REPLACE FUNCTION aioqueue.cascade_deleted_jobs() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    remaining bigint[] := ARRAY(SELECT id FROM deleted);
    live bigint[] := '{}';
    removed bigint[];
    running bigint[] := '{}';
    departures aioqueue.departure[];
    queues text[];
    priorities integer[];
BEGIN
    -- In a copy that has been set aside under another name, the rest would act on the live tables.
    IF TG_TABLE_SCHEMA <> (parse_ident('aioqueue.jobs'))[1] THEN
        RETURN NULL;
    END IF;
    DELETE FROM aioqueue.recurring_executions WHERE job_id = ANY (remaining);
    WITH finished AS (
        DELETE FROM aioqueue.finished_executions WHERE job_id = ANY (remaining) RETURNING job_id
    ), failed AS (
        DELETE FROM aioqueue.failed_executions WHERE job_id = ANY (remaining) RETURNING job_id
    )
    SELECT ARRAY(SELECT unnest(remaining) EXCEPT TABLE finished EXCEPT TABLE failed) INTO remaining;

    FOR pass IN 1 .. 100 LOOP
        EXIT WHEN remaining = '{}';
        SELECT array_agg((id, gates, NULL, NULL, NULL)::aioqueue.departure), array_agg(queue),
               array_agg(priority)
        INTO departures, queues, priorities
        FROM deleted WHERE id IN (SELECT unnest(remaining));
        removed := aioqueue.withdraw_jobs(departures, queues, priorities);

        WITH claimed AS (
            DELETE FROM aioqueue.claimed_executions WHERE job_id = ANY (ARRAY(
                SELECT job_id FROM aioqueue.claimed_executions
                WHERE job_id = ANY (remaining) FOR UPDATE SKIP LOCKED))
            RETURNING job_id
        ), finished AS (
            DELETE FROM aioqueue.finished_executions WHERE job_id = ANY (remaining) RETURNING job_id
        )
        SELECT live || removed || ARRAY(TABLE claimed), running || ARRAY(TABLE claimed),
               ARRAY(SELECT unnest(remaining) EXCEPT SELECT unnest(removed)
                     EXCEPT TABLE claimed EXCEPT TABLE finished)
        INTO live, running, remaining;
        PERFORM pg_sleep(0.01) WHERE remaining <> '{}';
    END LOOP;

    PERFORM aioqueue.release_links(
        ARRAY(
            SELECT (id, gates, unique_key, batch_id, 'cancelled')::aioqueue.departure FROM deleted
            WHERE id IN (SELECT unnest(live || remaining))
              AND (gates IS NOT NULL OR unique_key IS NOT NULL OR batch_id IS NOT NULL)),
        running);
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER cascade_deleted_jobs AFTER DELETE ON aioqueue.jobs
REFERENCING OLD TABLE AS deleted FOR EACH STATEMENT
WHEN (current_setting('aioqueue_cascade.skip', true) IS DISTINCT FROM 'on')
EXECUTE FUNCTION aioqueue.cascade_deleted_jobs();

CREATE OR REPLACE FUNCTION aioqueue.cascade_truncated_jobs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_SCHEMA <> (parse_ident('aioqueue.jobs'))[1] THEN
        RETURN NULL;
    END IF;
    -- Deleted, since a table that is named in the same TRUNCATE cannot be truncated here.
    DELETE FROM aioqueue.scheduled_executions;
    DELETE FROM aioqueue.blocked_executions;
    DELETE FROM aioqueue.ready_executions;
    DELETE FROM aioqueue.claimed_executions;
    DELETE FROM aioqueue.failed_executions;
    DELETE FROM aioqueue.finished_executions;
    DELETE FROM aioqueue.recurring_executions;
    DELETE FROM aioqueue.semaphores;
    DELETE FROM aioqueue.cooldowns;
    DELETE FROM aioqueue.unique_keys;
    DELETE FROM aioqueue.batch_additions;
    DELETE FROM aioqueue.batches;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER cascade_truncated_jobs AFTER TRUNCATE ON aioqueue.jobs
FOR EACH STATEMENT EXECUTE FUNCTION aioqueue.cascade_truncated_jobs();
