-- For triggers and other languages. It only inserts, so it waits for nothing.
CREATE OR REPLACE FUNCTION aioqueue.send_signal(
    signal text, key text, value anycompatible DEFAULT 'null'::text, keep interval DEFAULT '7 days'
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    payload constant text := coalesce(value::text, 'null');
    problem constant text := CASE
        WHEN coalesce(length(btrim(signal)), 0) NOT BETWEEN 1 AND 200
            THEN 'signal must be a name of 1 to 200 characters'
        WHEN coalesce(length(key), 0) NOT BETWEEN 1 AND 200 THEN 'key must be 1 to 200 characters'
        WHEN (keep BETWEEN '0' AND '1000 years') IS NOT TRUE THEN 'keep must be zero or more, and under 1,000 years'
        ELSE aioqueue.json_problem('value', payload)
    END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'cannot send the signal: ' || problem;
    END IF;
    INSERT INTO aioqueue.signals (kept_until, signal, key, value)
    VALUES (clock_timestamp() + keep, btrim(signal), key, payload::json);
END $$;

-- For a key that is a number, a UUID or the like.
CREATE OR REPLACE FUNCTION aioqueue.send_signal(
    signal text, key anyelement, value anycompatible DEFAULT 'null'::text, keep interval DEFAULT '7 days'
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM aioqueue.send_signal(signal, key::text, value, keep);
END $$;

-- What the library calls. The texts are lists, for `split`. A token that has been seen before sends nothing.
CREATE OR REPLACE FUNCTION aioqueue.submit_signals(
    token text, names text, keys text, payloads text, keeps text
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF token IS NOT NULL THEN
        INSERT INTO aioqueue.enqueue_receipts (token) VALUES (token) ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    END IF;
    INSERT INTO aioqueue.signals (kept_until, signal, key, value)
    SELECT clock_timestamp() + make_interval(secs => unnest(aioqueue.split(keeps))::double precision),
           unnest(aioqueue.split(names)), unnest(aioqueue.split(keys)), unnest(aioqueue.split(payloads))::json;
END $$;

-- Saves a wait with the oldest signal that came in time, unless an older wait has a right to that.
CREATE OR REPLACE FUNCTION aioqueue.receive_signal(INOUT wait aioqueue.steps) LANGUAGE plpgsql AS $$
DECLARE
    received aioqueue.signals;
BEGIN
    DELETE FROM aioqueue.signals WHERE id = (
        SELECT min(oldest.id) FROM unnest(wait.signals, wait.keys) AS wanted (signal, key), LATERAL (
            SELECT id, sent_at FROM aioqueue.signals
            WHERE (signal, key) = (wanted.signal, wanted.key) AND kept_until >= wait.started_at
              AND sent_at <= coalesce(wait.due_at, 'infinity')
            ORDER BY signal, key, id LIMIT 1 FOR UPDATE SKIP LOCKED
        ) AS oldest
        WHERE (
            SELECT true FROM aioqueue.signal_waits
            WHERE (signal, key) = (wanted.signal, wanted.key) AND due_at >= oldest.sent_at
              AND (since, job_id) < (wait.started_at, wait.job_id)
              -- One that has been deleted by hand keeps its waits until a dispatcher has swept it.
              AND (SELECT true FROM aioqueue.jobs WHERE id = signal_waits.job_id)
            ORDER BY since LIMIT 1) IS NULL)
    RETURNING * INTO received;
    IF FOUND THEN
        UPDATE aioqueue.steps SET saved_at = clock_timestamp(), signal = received.signal, value = received.value
        WHERE (job_id, name) = (wait.job_id, wait.name) RETURNING * INTO wait;
    END IF;
END $$;

-- Delivers the signals of the keys that have new ones, or that these jobs have begun to wait on. Returns
-- the jobs that got one.
CREATE OR REPLACE FUNCTION aioqueue.deliver_signals(suspended bigint[], most integer, OUT receivers bigint[],
                                                    OUT has_new_signals boolean)
LANGUAGE plpgsql AS $$
DECLARE
    new_ids constant bigint[] := ARRAY(SELECT id FROM aioqueue.signals WHERE is_new ORDER BY id LIMIT most);
    line record;
BEGIN
    has_new_signals := new_ids <> '{}';
    -- First, since a key that has more than its share to deliver is marked as new again.
    UPDATE aioqueue.signals SET is_new = false WHERE id = ANY (new_ids);
    FOR line IN
        SELECT signal, key, count(*) OVER () AS lines FROM (
            SELECT signal, key FROM aioqueue.signals WHERE id = ANY (new_ids)
            UNION
            SELECT signal, key FROM aioqueue.signal_waits AS wait WHERE job_id = ANY (suspended) AND (
                SELECT true FROM aioqueue.signals WHERE (signal, key) = (wait.signal, wait.key) ORDER BY id LIMIT 1)
        ) AS listed
    LOOP
        receivers := receivers || aioqueue.deliver_on_key(line.signal, line.key, greatest(most / line.lines, 1));
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.deliver_on_key(of_signal text, of_key text, most bigint)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    waiter aioqueue.signal_waits;
    oldest_id bigint;
    wait aioqueue.steps;
    receivers bigint[] := '{}';
BEGIN
    FOR waiter IN
        SELECT * FROM aioqueue.signal_waits WHERE (signal, key) = (of_signal, of_key) ORDER BY since, job_id
    LOOP
        -- Waits for a running job that is taking one, since that may yet roll back.
        SELECT id INTO oldest_id FROM aioqueue.signals
        WHERE (signal, key) = (of_signal, of_key) AND kept_until >= waiter.since
        ORDER BY signal, key, id LIMIT 1 FOR UPDATE;
        EXIT WHEN NOT FOUND;
        IF most = 0 THEN
            UPDATE aioqueue.signals SET is_new = true WHERE id = oldest_id;
            EXIT;
        END IF;
        most := most - 1;

        SELECT * INTO wait FROM aioqueue.steps
        WHERE (job_id, name) = (waiter.job_id, waiter.step) AND saved_at IS NULL
          AND (SELECT true FROM aioqueue.suspended_executions WHERE job_id = waiter.job_id FOR UPDATE)
          AND (SELECT true FROM aioqueue.jobs WHERE id = waiter.job_id);
        IF FOUND AND (aioqueue.receive_signal(wait)).saved_at IS NOT NULL THEN
            DELETE FROM aioqueue.signal_waits WHERE (job_id, step) = (waiter.job_id, waiter.step);
            receivers := receivers || waiter.job_id;
        END IF;
    END LOOP;
    RETURN receivers;
END $$;
