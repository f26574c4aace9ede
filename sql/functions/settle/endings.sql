-- Ends the jobs that will not run again, and tells whoever waits for them. Returns whether that has
-- enqueued a failure handler.
CREATE OR REPLACE FUNCTION aioqueue.end_claimed_jobs(verdicts aioqueue.verdict[], moment timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    ended record;
    handler_ids bigint[];
BEGIN
    WITH ending AS MATERIALIZED (
        SELECT job_id, state, claimed_at, error, result_error, job.task, job.queue, parent_id, metadata,
               CASE WHEN state = 'failed' THEN coalesce(job.on_failure, verdict.on_failure) END AS handler
        FROM unnest(verdicts) AS verdict, LATERAL (
            SELECT task, queue, parent_id, metadata, on_failure FROM aioqueue.jobs WHERE id = job_id LIMIT 1
        ) AS job
        WHERE state NOT IN ('waiting', 'suspended')
    ), failed AS (
        INSERT INTO aioqueue.failed_executions (job_id, started_at, failed_at, task, queue, error_type, error_message)
        SELECT job_id, claimed_at, moment, task, queue, error ->> 'type', error ->> 'message'
        FROM ending WHERE state = 'failed'
    ), finished AS (
        INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state, result_error)
        SELECT job_id, claimed_at, moment, state, result_error FROM ending WHERE state <> 'failed'
    )
    SELECT array_agg(job_id) AS ids, array_agg(state) AS states, array_agg(result_error) AS result_errors,
           count(parent_id) > 0 AS has_children,
           array_agg(job_id) FILTER (WHERE state = 'finished') AS finished,
           array_agg(job_id) FILTER (WHERE state IN ('cancelled', 'discarded')) AS abandoned,
           array_agg(job_id) FILTER (WHERE handler IS NOT NULL) AS causes,
           array_agg(handler) FILTER (WHERE handler IS NOT NULL) AS handlers,
           -- A handler carries on its cause's context and trace, but is no tick or callback.
           array_agg(coalesce(metadata, '{}') - ARRAY['schedule', 'tick', 'batch'] || jsonb_build_object('cause', job_id))
               FILTER (WHERE handler IS NOT NULL) AS occasions
    INTO ended FROM ending;

    IF ended.has_children THEN
        PERFORM aioqueue.report_to_parents(ended.ids, ended.states, NULL, ended.result_errors);
    END IF;
    IF num_nonnulls(ended.finished, ended.abandoned) > 0 THEN
        PERFORM aioqueue.leave_notice('prerequisite', ended.finished), aioqueue.leave_notice('abandoned', ended.abandoned);
    END IF;
    IF ended.handlers IS NOT NULL THEN
        handler_ids := (aioqueue.insert_stored_jobs(ended.handlers, ended.occasions)).ids;
        UPDATE aioqueue.jobs SET handler_id = handler_ids[array_position(ended.causes, id)] WHERE id = ANY (ended.causes);
    END IF;
    RETURN ended.handlers IS NOT NULL;
END $$;
