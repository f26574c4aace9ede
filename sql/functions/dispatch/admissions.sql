-- Fills the free slots of the keys that have new waiters, slots that have cooled, or a pause that is
-- over. Returns the keys that may have new waiters, or null if it has visited none.
CREATE OR REPLACE FUNCTION aioqueue.visit_keys(moment timestamptz, batch_size integer)
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    requests constant aioqueue.pending_admissions[] := aioqueue.take_requests(batch_size);
    ended constant aioqueue.cooldowns[] := aioqueue.take_ended_cooldowns(moment, batch_size);
    gate_names text[];
    visited text[];
    requested text[];
    changes aioqueue.slot_change[];
BEGIN
    SELECT array_agg(gate), array_agg(key), array_agg(key) FILTER (WHERE NOT has_only_cooled),
           array_agg(ROW(gate, key, 0, 0, cooled, NULL, true, has_only_cooled)::aioqueue.slot_change)
    INTO gate_names, visited, requested, changes
    FROM (
        SELECT gate, key, sum(cooled) AS cooled, min(cooled) > 0 AS has_only_cooled FROM (
            SELECT gate, unnest(keys) AS key, 0 AS cooled FROM unnest(requests)
            UNION ALL
            SELECT gate, unnest(keys), unnest(starts) FROM unnest(ended)
            UNION ALL
            (SELECT gate, key, 0 FROM aioqueue.semaphores WHERE paused_until <= moment
             ORDER BY paused_until LIMIT batch_size)
        ) AS reasons GROUP BY gate, key
    ) AS wanted;
    IF visited IS NULL THEN
        RETURN NULL;
    END IF;

    -- A conflict would wait for a dispatcher that is revisiting the gate, and two could deadlock.
    INSERT INTO aioqueue.gates (name, task)
    SELECT gate, max(task) FROM unnest(requests) GROUP BY gate
    HAVING (SELECT true FROM aioqueue.gates WHERE name = gate) IS NULL ORDER BY gate ON CONFLICT DO NOTHING;
    PERFORM aioqueue.lock_semaphores(gate_names, visited);
    PERFORM aioqueue.admit(changes, batch_size);
    PERFORM aioqueue.drop_conflicts(requested, 5 * batch_size);
    RETURN coalesce(requested, '{}');
END $$;

-- Takes requests for about `most_keys` keys: the most urgent, oldest first, and their newest, so that a
-- lone job does not wait for a bulk enqueue. Other requests for the same keys go with them.
CREATE OR REPLACE FUNCTION aioqueue.take_requests(most_keys integer)
RETURNS aioqueue.pending_admissions[] LANGUAGE plpgsql AS $$
DECLARE
    requests aioqueue.pending_admissions[];
BEGIN
    WITH oldest AS MATERIALIZED (
        SELECT ctid AS row_id, priority, keys,
               sum(cardinality(keys)) OVER (ROWS UNBOUNDED PRECEDING) - cardinality(keys) AS keys_before
        FROM (SELECT ctid, * FROM aioqueue.pending_admissions ORDER BY priority, added_at LIMIT most_keys) AS front
    ), chosen AS MATERIALIZED (
        SELECT row_id, keys FROM oldest WHERE keys_before < most_keys
        UNION ALL
        (SELECT ctid, keys FROM aioqueue.pending_admissions WHERE priority = (SELECT min(priority) FROM oldest)
         ORDER BY priority DESC, added_at DESC LIMIT 4)
    ), taken AS (
        DELETE FROM aioqueue.pending_admissions WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.pending_admissions WHERE ctid = ANY (ARRAY(
                SELECT row_id FROM chosen
                UNION ALL
                SELECT row_id FROM oldest WHERE keys_before BETWEEN most_keys AND 50 * most_keys AND NOT EXISTS (
                    SELECT FROM unnest(keys) AS key WHERE key NOT IN (SELECT unnest(keys) FROM chosen))))
            FOR UPDATE SKIP LOCKED))
        RETURNING pending_admissions AS request
    )
    SELECT array_agg(request) INTO requests FROM taken;
    RETURN requests;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.take_ended_cooldowns(moment timestamptz, most_keys integer)
RETURNS aioqueue.cooldowns[] LANGUAGE plpgsql AS $$
DECLARE
    ended aioqueue.cooldowns[];
BEGIN
    WITH over AS (
        SELECT row_id, sum(width) OVER (ORDER BY ends_at ROWS UNBOUNDED PRECEDING) - width AS keys_before
        FROM aioqueue.gates, LATERAL (
            SELECT ctid AS row_id, cardinality(keys) AS width, started_at + coalesce(period, '0') AS ends_at
            FROM aioqueue.cooldowns WHERE gate = name AND started_at <= moment - coalesce(period, '0')
            ORDER BY started_at LIMIT most_keys
        ) AS cooldown
    ), taken AS (
        DELETE FROM aioqueue.cooldowns WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.cooldowns
            WHERE ctid = ANY (ARRAY(SELECT row_id FROM over WHERE keys_before < 5 * most_keys))
            FOR UPDATE SKIP LOCKED))
        RETURNING cooldowns AS cooldown
    )
    SELECT array_agg(cooldown) INTO ended FROM taken;
    RETURN ended;
END $$;
