-- Locks semaphores, and makes those that are missing. `admit` must follow, to delete the unused ones.
CREATE OR REPLACE FUNCTION aioqueue.lock_semaphores(gates text[], keys text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.semaphores AS semaphore (key, gate)
    SELECT DISTINCT ON (key) key, gate
    FROM (SELECT unnest(keys) COLLATE "C" AS key, unnest(gates) AS gate) AS wanted ORDER BY key
    ON CONFLICT (key) DO UPDATE SET taken = semaphore.taken WHERE false;
END $$;

-- Gives the slot of each job that has finished to the next waiter, where that is all there is to do.
-- No count changes, so no semaphore is locked. Returns the leavers that still hold their slots.
CREATE OR REPLACE FUNCTION aioqueue.hand_over(INOUT leavers aioqueue.leaver[], OUT lowest_admitted bigint)
LANGUAGE plpgsql AS $$
DECLARE
    handers bigint[];
    slot_rows tid[];
    waiter_rows tid[];
BEGIN
    SELECT array_agg(leaver.job_id), array_agg(slot.ctid), array_agg(waiter.ctid)
    INTO handers, slot_rows, waiter_rows
    FROM (
        -- The general way is the faster one for a key that has several leavers.
        SELECT gate_key, min(job_id) AS job_id, min(CASE WHEN is_ordered THEN 0 ELSE priority END) AS rank
        FROM unnest(leavers)
        WHERE ending = 'finished' AND next_gate IS NULL
          AND gate = ANY (ARRAY(SELECT name FROM aioqueue.gates WHERE period IS NULL AND name = ANY (
                  ARRAY(SELECT DISTINCT gate FROM unnest(leavers)))))
        GROUP BY gate_key HAVING count(*) = 1
    ) AS leaver,
    LATERAL (
        SELECT ctid FROM aioqueue.slots WHERE (key, rank, job_id) = (gate_key, leaver.rank, leaver.job_id) LIMIT 1
    ) AS slot,
    LATERAL (
        SELECT ctid, turn, job_id FROM aioqueue.blocked_executions WHERE key = gate_key
        ORDER BY rank, turn, job_id LIMIT 1 FOR UPDATE SKIP LOCKED
    ) AS waiter
    -- One that this transaction has put back still holds its old slot.
    WHERE waiter.turn = 0 AND waiter.job_id NOT IN (SELECT job_id FROM unnest(leavers));
    IF handers IS NULL THEN
        RETURN;
    END IF;

    DELETE FROM aioqueue.slots WHERE ctid = ANY (slot_rows);
    lowest_admitted := aioqueue.let_in(waiter_rows);
    leavers := CASE WHEN cardinality(handers) < cardinality(leavers) THEN ARRAY(
        SELECT leaver FROM unnest(leavers) AS leaver WHERE job_id NOT IN (SELECT unnest(handers))) END;
END $$;

-- Frees the slots that these jobs hold, and fills them again. `locked_keys` are further semaphores
-- that the transaction has locked. Returns the lowest id that was let in.
CREATE OR REPLACE FUNCTION aioqueue.release_slots(leavers aioqueue.leaver[], locked_keys text[])
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    changes aioqueue.slot_change[];
    starts record;
    most_top_ups integer;
    most_admitted integer;
BEGIN
    changes := aioqueue.vacate_slots(leavers, locked_keys);
    starts := aioqueue.count_starts(changes);
    -- Both follow the starts, so that a rate's ready jobs are replaced faster than they are used up.
    most_top_ups := 4 + starts.total / 32;
    most_admitted := 100 + 4 * starts.total;
    PERFORM aioqueue.lock_semaphores(array_agg(gate), array_agg(key)) FROM unnest(changes)
    WHERE (needs_lock OR key = ANY (starts.top_ups)) AND key NOT IN (SELECT unnest(locked_keys)) HAVING count(*) > 0;
    IF starts.candidates IS NOT NULL THEN
        starts.top_ups := starts.top_ups || aioqueue.lock_some_semaphores(starts.candidates, most_top_ups);
    END IF;

    changes := ARRAY(SELECT change FROM unnest(changes) AS change WHERE needs_lock OR key = ANY (starts.top_ups));
    RETURN CASE WHEN changes <> '{}' THEN aioqueue.admit(changes, most_admitted) END;
END $$;

-- Takes these jobs off the holders of their keys. Returns a change for each of those keys, and of `locked_keys`.
CREATE OR REPLACE FUNCTION aioqueue.vacate_slots(leavers aioqueue.leaver[], locked_keys text[])
RETURNS aioqueue.slot_change[] LANGUAGE plpgsql AS $$
DECLARE
    changes aioqueue.slot_change[];
BEGIN
    WITH own AS MATERIALIZED (
        SELECT * FROM aioqueue.slots_of(leavers)
    ), slot AS MATERIALIZED (
        SELECT gate, key COLLATE "C", ending, pause, has_started IS TRUE AND gate = ANY (ARRAY(
            SELECT name FROM aioqueue.gates
            WHERE period IS NOT NULL AND name = ANY (ARRAY(SELECT DISTINCT gate FROM own))
        )) AS cools, (
            SELECT ctid FROM aioqueue.slots WHERE (key, rank, job_id) = (own.key, own.rank, own.job_id)
        ) AS row_id
        FROM own
        UNION ALL
        SELECT '', unnest(locked_keys), NULL, NULL, false, NULL
    ), deleted AS (
        DELETE FROM aioqueue.slots WHERE ctid = ANY (ARRAY(SELECT row_id FROM slot)) RETURNING ctid
    )
    SELECT ARRAY(
        SELECT ROW(
            max(gate), key, count(*) FILTER (WHERE was_held AND NOT cools), count(*) FILTER (WHERE was_held AND cools),
            0, max(pause), bool_or(needs_lock), false)::aioqueue.slot_change
        FROM (
            -- Two transactions may report one start, so only the one that deletes the slot counts it.
            SELECT *, row_id IN (TABLE deleted) AS was_held,
                   -- While displace_holders has the lock, no holder may begin to wait for a retry.
                   NOT cools OR ending IS NULL OR pause IS NOT NULL AS needs_lock
            FROM slot OFFSET 0
        ) AS slot GROUP BY key)
    INTO changes;
    RETURN changes;
END $$;

-- Those of the claimed jobs that may not start after all: since they were let in, their gate has been
-- made narrower or their rate has been paused.
CREATE OR REPLACE FUNCTION aioqueue.overbooked_jobs(ids bigint[])
RETURNS aioqueue.postponement[] LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM aioqueue.gates WHERE has_narrowed)
       AND NOT EXISTS (SELECT FROM aioqueue.semaphores WHERE paused_until > now()) THEN
        RETURN NULL;
    END IF;
    RETURN (
        SELECT array_agg(ROW(job_id, 0)::aioqueue.postponement)
        FROM aioqueue.slots_of((SELECT aioqueue.leavers_of(ids, NULL))) AS slot,
        LATERAL (SELECT * FROM aioqueue.semaphores WHERE key = slot.key LIMIT 1) AS semaphore
        WHERE paused_until > clock_timestamp()
           OR taken > (SELECT size FROM aioqueue.gates WHERE name = semaphore.gate));
END $$;
