-- Takes back the ProcessPrunedError with this message, and the attempt that it used. A job that
-- it failed runs again, unless its parent or a failure handler has acted on that: its own, or that of
-- one of `handled_tasks`. Safe to repeat. Skips locked jobs, and returns their ids.
CREATE OR REPLACE FUNCTION aioqueue.refund_attempts(ids bigint[], message text, handled_tasks text[])
RETURNS bigint[] LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    mistake constant jsonb := jsonb_build_object('type', 'ProcessPrunedError', 'message', message);
    locked constant bigint[] := ARRAY(
        SELECT id FROM aioqueue.jobs WHERE id = ANY (ids) FOR NO KEY UPDATE SKIP LOCKED);
    job record;
BEGIN
    UPDATE aioqueue.jobs SET crash = NULL WHERE id = ANY (locked) AND crash @> mistake;
    FOR job IN
        SELECT id, attempts_used, errors FROM aioqueue.jobs
        WHERE id = ANY (locked) AND errors @> jsonb_build_array(mistake)
          AND NOT (EXISTS (SELECT FROM aioqueue.failed_executions WHERE job_id = id) AND (
              on_failure IS NOT NULL OR task = ANY (handled_tasks)
              OR EXISTS (SELECT FROM aioqueue.children WHERE child_id = id AND saved_ending IS NOT NULL)))
        ORDER BY batch_id, id
    LOOP
        IF job.errors -> -1 @> mistake THEN
            PERFORM aioqueue.retry_jobs(ARRAY[job.id]);  -- which passes over one that has not failed
        END IF;
        UPDATE aioqueue.jobs
        SET attempts_used = greatest(job.attempts_used - 1, 0), crashes = nullif(crashes - 1, 0),
            errors_by_rule = NULL,  -- which of them counted it is not known
            errors = (SELECT jsonb_agg(error) FROM jsonb_array_elements(job.errors) AS error
                      WHERE NOT error @> mistake)
        WHERE id = job.id;
    END LOOP;
    RETURN ARRAY(SELECT id FROM aioqueue.jobs WHERE id = ANY (ids) AND id <> ALL (locked));
END $$;
