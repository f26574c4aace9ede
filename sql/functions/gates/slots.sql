-- Makes those that are missing, so `admit` must follow for each key, and delete the unused ones.
CREATE OR REPLACE FUNCTION aioqueue.lock_semaphores(gates text[], keys text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.semaphores AS semaphore (key, gate)
    SELECT DISTINCT ON (key) key, gate
    FROM (SELECT unnest(keys) COLLATE "C" AS key, unnest(gates) AS gate) AS wanted ORDER BY key
    ON CONFLICT (key) DO UPDATE SET held = semaphore.held WHERE false;
END $$;

-- Frees the slots that these jobs hold, and fills them again. `locked_keys` are further semaphores
-- that the transaction has locked. Returns the lowest id that was let in.
CREATE OR REPLACE FUNCTION aioqueue.release_slots(leavers aioqueue.leaver[], locked_keys text[])
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    row_ids tid[];
    changes aioqueue.slot_change[];
BEGIN
    PERFORM aioqueue.lock_semaphores(array_agg(gate), array_agg(key)) FROM aioqueue.slots_of(leavers)
    HAVING count(*) > 0;
    IF NOT FOUND AND locked_keys IS NULL THEN
        RETURN NULL;
    END IF;

    WITH slot AS MATERIALIZED (
        SELECT key COLLATE "C", has_started, pause, (
            SELECT ctid FROM aioqueue.slots WHERE (key, rank, job_id) = (own.key, own.rank, own.job_id)
        ) AS row_id
        FROM aioqueue.slots_of(leavers) AS own
        UNION ALL
        SELECT unnest(locked_keys), NULL, NULL, NULL
    )
    SELECT ARRAY(SELECT row_id FROM slot WHERE row_id IS NOT NULL), ARRAY(
        SELECT ROW(key, count(row_id), count(row_id) FILTER (WHERE has_started), 0, max(pause))
               ::aioqueue.slot_change
        FROM slot GROUP BY key)
    INTO row_ids, changes;
    DELETE FROM aioqueue.slots WHERE ctid = ANY (row_ids);
    RETURN aioqueue.admit(changes, most => 100);
END $$;

-- Those of the claimed jobs that may not start after all: since they were let in, their gate has been
-- made narrower or their rate has been paused.
CREATE OR REPLACE FUNCTION aioqueue.overbooked_jobs(ids bigint[], keys text[])
RETURNS aioqueue.postponement[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT array_agg(ROW(id, 0)::aioqueue.postponement)
        FROM (SELECT unnest(ids) AS id, unnest(keys) AS key) AS holder,
        LATERAL (SELECT * FROM aioqueue.semaphores WHERE key = holder.key LIMIT 1) AS semaphore
        WHERE paused_until > clock_timestamp()
           OR held + cooling > 1 AND held + cooling > (SELECT size FROM aioqueue.gates WHERE name = gate));
END $$;
