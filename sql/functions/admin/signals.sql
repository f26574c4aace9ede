-- Ends the wait of a suspended job with a signal, and records it. The wait is that of `job` or else the oldest
-- on `of_key`, and has the name `of_step` and began by `seen_at` where those are given. Returns the job, or
-- null if there is no such wait.
CREATE OR REPLACE FUNCTION aioqueue.signal_by_hand(
    of_signal text, of_key text, job bigint, of_step text, seen_at timestamptz, payload text, actor text, via text
) RETURNS bigint LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wait record;
BEGIN
    IF aioqueue.json_problem('the value', payload) IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = aioqueue.json_problem('the value', payload);
    END IF;
    IF job IS NULL THEN
        SELECT job_id, step INTO job, of_step FROM aioqueue.signal_waits
        WHERE (signal, key) = (of_signal, of_key) AND due_at > now()
        ORDER BY since, job_id LIMIT 1;
    END IF;
    -- Of two that send at once, the second waits here, and then finds the wait gone.
    PERFORM FROM aioqueue.suspended_executions WHERE job_id = job FOR UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    SELECT step INTO wait FROM aioqueue.signal_waits
    WHERE job_id = job AND signal = of_signal AND key = coalesce(of_key, key) AND step = coalesce(of_step, step)
      AND since <= coalesce(seen_at, since) AND due_at > now()
    ORDER BY since, step LIMIT 1;
    UPDATE aioqueue.steps SET saved_at = clock_timestamp(), signal = of_signal, value = payload::json
    WHERE (job_id, name) = (job, wait.step) AND saved_at IS NULL;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    INSERT INTO aioqueue.manual_actions (job_id, serial, attempts, action, actor, via, detail)
    SELECT job, coalesce(max(serial), 0) + 1, 0, 'signal', signal_by_hand.actor, signal_by_hand.via, of_signal
    FROM aioqueue.manual_actions WHERE job_id = job;
    PERFORM aioqueue.place_resumed_jobs(ARRAY[job]);
    RETURN job;
END $$;
