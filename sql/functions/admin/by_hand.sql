-- Applies an action to jobs, and records it. If `is_bounded`, only to the first `most` of those that are in
-- one of the `states` and have not changed since `seen_at`. Skips locked rows, and returns those jobs as
-- `locked`. Locks the jobs' semaphores and batches.
CREATE OR REPLACE FUNCTION aioqueue.act_by_hand(
    deed text, job_ids bigint[], states text[], is_bounded boolean, seen_at timestamptz, most bigint,
    actor text, via text, from_step text,
    OUT changed bigint[], OUT still_running bigint, OUT locked bigint[]
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    -- Read before the jobs are, so that an action that commits meanwhile makes this one's record conflict.
    serials constant jsonb := (
        SELECT jsonb_object_agg(job_id, serial ORDER BY job_id, serial) FROM aioqueue.manual_actions
        WHERE job_id = ANY (job_ids));
    attempts jsonb;
BEGIN
    IF is_bounded THEN
        job_ids := aioqueue.jobs_as_seen(job_ids, states, seen_at, most);
    END IF;
    IF deed = 'retry' THEN
        SELECT jsonb_object_agg(id, attempts_used) INTO attempts FROM aioqueue.jobs WHERE id = ANY (job_ids);
    END IF;

    changed := CASE WHEN from_step IS NULL THEN aioqueue.act_on_jobs(deed, job_ids)
                    ELSE aioqueue.retry_from_step(job_ids[1], from_step) END;
    INSERT INTO aioqueue.manual_actions (job_id, serial, attempts, at, action, actor, via, detail)
    SELECT id, coalesce((serials -> id::text)::integer, 0) + 1, coalesce((attempts -> id::text)::integer, 0),
           (SELECT clock_timestamp()), deed, act_by_hand.actor, act_by_hand.via, from_step
    FROM unnest(changed) AS id;

    SELECT count(*) INTO still_running FROM aioqueue.claimed_executions, unnest(cancelling) AS id
    WHERE deed = 'cancel' AND cancelling IS NOT NULL AND id IN (SELECT unnest(changed));
    locked := CASE WHEN cardinality(changed) = cardinality(job_ids) THEN '{}' ELSE aioqueue.jobs_as_seen(
        ARRAY(SELECT unnest(job_ids) EXCEPT SELECT unnest(changed) ORDER BY 1), states, seen_at, NULL) END;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.jobs_as_seen(ids bigint[], states text[], seen_at timestamptz, most bigint)
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT job.id FROM aioqueue.states_of(ids) AS job
        WHERE state = ANY (states) AND (seen_at IS NULL OR seen_at >= greatest(
            enqueued_at, finished_at, (errors -> -1 ->> 'at')::timestamptz,
            (SELECT at FROM aioqueue.manual_actions WHERE job_id = job.id ORDER BY serial DESC LIMIT 1),
            CASE WHEN state <> 'scheduled' AND scheduled_at <= now() THEN scheduled_at END))
        LIMIT most);
END $$;

-- Returns the job, if it has been retried. With its rows locked first, the retry is sure to apply.
CREATE OR REPLACE FUNCTION aioqueue.retry_from_step(failed_id bigint, step text)
RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM aioqueue.jobs WHERE id = failed_id FOR NO KEY UPDATE SKIP LOCKED;
    IF FOUND THEN
        PERFORM FROM aioqueue.failed_executions WHERE job_id = failed_id FOR UPDATE SKIP LOCKED;
    END IF;
    IF NOT FOUND THEN
        RETURN '{}';
    END IF;
    IF NOT aioqueue.forget_steps(failed_id, step) THEN
        RAISE no_data_found;
    END IF;
    RETURN aioqueue.act_on_jobs('retry', ARRAY[failed_id]);
END $$;

-- Sets the lock timeout for the rest of the transaction, unless it is null. Always true.
CREATE OR REPLACE FUNCTION aioqueue.wait_for_locks(timeout text) RETURNS boolean LANGUAGE sql AS $$
    SELECT CASE WHEN timeout IS NULL THEN true ELSE set_config('lock_timeout', timeout, true) IS NOT NULL END
$$;
