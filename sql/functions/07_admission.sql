CREATE OR REPLACE FUNCTION aioqueue.lock_semaphores(keys text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.semaphores AS semaphore (key)
    SELECT DISTINCT unnest(keys) COLLATE "C" AS key ORDER BY key
    ON CONFLICT (key) DO UPDATE SET size = semaphore.size WHERE false;
END $$;

-- Frees the slots of `leavers`, starts the cool-down of the rate slots of `starters`, and fills
-- every free slot of `keys` from their waiters. `changes` is {key: {size, period} | {cooled}}.
-- Returns the lowest id that became ready, and the jobs dropped as conflicts.
CREATE OR REPLACE FUNCTION aioqueue.admit(
    keys text[], leavers bigint[], starters bigint[], changes jsonb,
    OUT lowest_admitted bigint, OUT dropped bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz;
    full_keys text[];
    changed record;
    most_dropped constant integer := 5000;
BEGIN
    PERFORM aioqueue.lock_semaphores(keys);
    moment := clock_timestamp();

    IF changes @? '$.*.period' THEN
        FOR changed IN
            SELECT key, (changes -> key -> 'period')::double precision - period AS shift
            FROM aioqueue.semaphores
            WHERE key = ANY (keys) AND (changes -> key -> 'period')::double precision <> period
        LOOP
            UPDATE aioqueue.cooldowns SET ends_at = ends_at + make_interval(secs => changed.shift)
            WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM aioqueue.cooldowns WHERE key = changed.key FOR UPDATE SKIP LOCKED));
        END LOOP;
    END IF;

    WITH declared AS MATERIALIZED (
        SELECT key, holders, cooling - coalesce((changes -> key -> 'cooled')::integer, 0) AS cooling,
               size, period,
               -- The size is set by the first waiter, and corrected by workers with other code.
               CASE WHEN changes -> key ? 'size' THEN changes -> key WHEN size IS NULL THEN (
                   SELECT gates -> 0 FROM aioqueue.blocked_executions AS blocked
                   WHERE blocked.key = semaphore.key ORDER BY priority, job_id LIMIT 1
               ) END AS gate
        FROM aioqueue.semaphores AS semaphore WHERE key = ANY (keys)
    ), filled AS MATERIALIZED (
        SELECT key, terms.*, split.started, declared.cooling + split.started AS cooling,
               split.kept || waiters.ids AS holders, waiters.row_ids,
               gate IS NOT NULL OR changes ? key OR split.started > 0
                   OR split.kept || waiters.ids <> declared.holders AS is_changed
        FROM declared,
        LATERAL (
            SELECT coalesce((gate -> 'size')::integer, size) AS size,
                   coalesce((gate -> 'period')::double precision, period) AS period
        ) AS terms,
        LATERAL (
            -- As subqueries the lists are hashed, which keeps a large limit's cost linear.
            SELECT coalesce(array_agg(holder) FILTER (
                       WHERE NOT cools AND holder NOT IN (SELECT unnest(leavers))), '{}') AS kept,
                   count(*) FILTER (WHERE cools)::integer AS started
            FROM (
                SELECT holder, terms.period IS NOT NULL AND holder IN (SELECT unnest(starters)) AS cools
                FROM (SELECT unnest(declared.holders) AS holder) AS held
            ) AS slot
        ) AS split,
        LATERAL (
            SELECT array_agg(job_id) AS ids, array_agg(ctid) AS row_ids FROM (
                SELECT job_id, ctid FROM aioqueue.blocked_executions AS blocked
                WHERE blocked.key = declared.key ORDER BY priority, job_id
                -- A large rate, or a gate that has been removed, hands its slots out bit by
                -- bit, to keep the list of holders short.
                LIMIT greatest(0, least(
                    coalesce(terms.size, 0) - declared.cooling - split.started,
                    CASE WHEN terms.period IS NOT NULL OR terms.size > 10000 THEN 100 END
                ) - cardinality(split.kept))
            ) AS first
        ) AS waiters
    ), saved AS (
        INSERT INTO aioqueue.semaphores (key, size, period, holders, cooling)
        SELECT key, size, period, holders, cooling FROM filled
        WHERE is_changed AND (holders <> '{}' OR cooling > 0)
        ON CONFLICT (key) DO UPDATE SET size = excluded.size, period = excluded.period,
            holders = excluded.holders, cooling = excluded.cooling
    ), unused AS (
        DELETE FROM aioqueue.semaphores
        WHERE key = ANY (ARRAY(SELECT key FROM filled WHERE holders = '{}' AND cooling <= 0))
    ), cooled AS (
        INSERT INTO aioqueue.cooldowns (ends_at, slots, key)
        SELECT moment + make_interval(secs => period), started, key FROM filled WHERE started > 0
    ), passed AS (
        DELETE FROM aioqueue.blocked_executions
        WHERE ctid = ANY (ARRAY(SELECT unnest(row_ids) FROM filled))
        RETURNING job_id, priority, queue, is_unique, gates -> 1 AS next_gate,
                  coalesce(slots, '') || ((
                      SELECT jsonb_object(
                          array_agg(key), array_agg(concat(size, ' ', (period * 1000)::bigint, ' ')))
                      FROM filled
                  ) ->> key) || key || ';' AS slots
    ), ready AS (
        INSERT INTO aioqueue.ready_executions (job_id, ready_at, priority, linked, is_unique, queue, slots)
        SELECT job_id, moment, priority, true, is_unique, queue, slots FROM passed
        WHERE next_gate IS NULL
    ), reblocked AS (
        INSERT INTO aioqueue.blocked_executions (
            job_id, priority, key, queue, gates, droppable, is_unique, slots)
        SELECT job_id, priority, next_gate ->> 'key', queue, jsonb_build_array(next_gate), false,
               is_unique, slots
        FROM passed WHERE next_gate IS NOT NULL
        RETURNING key
    ), announced AS (
        INSERT INTO aioqueue.pending_admissions (key) SELECT DISTINCT key FROM reblocked
    )
    SELECT (SELECT min(job_id) FROM passed),
           ARRAY(SELECT key FROM filled WHERE cardinality(holders) >= size)
    INTO lowest_admitted, full_keys;

    IF EXISTS (SELECT FROM aioqueue.blocked_executions WHERE key = ANY (full_keys) AND droppable) THEN
        WITH conflicts AS (
            DELETE FROM aioqueue.blocked_executions WHERE job_id = ANY (ARRAY(
                SELECT job_id FROM aioqueue.blocked_executions
                WHERE key = ANY (full_keys) AND droppable LIMIT most_dropped))
            RETURNING job_id
        ), discarded AS (
            INSERT INTO aioqueue.finished_executions (job_id, finished_at, state)
            SELECT job_id, moment, 'discarded' FROM conflicts
        )
        SELECT array_agg(job_id) INTO dropped FROM conflicts;
        IF cardinality(dropped) = most_dropped THEN
            INSERT INTO aioqueue.pending_admissions (key) SELECT unnest(full_keys);
        END IF;
    END IF;
END $$;

-- Corrects the semaphores whose first waiter's task has other terms in `terms`, which is
-- {task: {scope: {size, period?}}}. A gate that the task no longer has is opened wide, and
-- workers then strip it from the jobs. Looks at some keys after `after`, and returns the last
-- of them, or null at the end.
CREATE OR REPLACE FUNCTION aioqueue.apply_terms(terms jsonb, after text, batch_size integer)
RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    last_key text;
    changes jsonb;
BEGIN
    SELECT max(key), jsonb_object_agg(key, wanted) FILTER (
               WHERE (wanted -> 'size')::integer <> size
                  OR (wanted -> 'period')::double precision <> period)
    INTO last_key, changes
    FROM (
        SELECT * FROM aioqueue.semaphores WHERE key > after ORDER BY key LIMIT batch_size
    ) AS semaphore
    LEFT JOIN LATERAL (
        SELECT coalesce(terms -> task -> substring(semaphore.key FROM '^[^/]*/[^/]*'),
                        '{"size": 2147483647}') AS wanted
        FROM aioqueue.jobs
        WHERE terms ? task AND id = (
            SELECT job_id FROM aioqueue.blocked_executions AS blocked
            WHERE blocked.key = semaphore.key ORDER BY priority, job_id LIMIT 1)
        LIMIT 1
    ) AS first_waiter ON true;

    IF changes IS NOT NULL THEN
        PERFORM aioqueue.release_links('{}', '{}', ARRAY(SELECT jsonb_object_keys(changes)), changes);
    END IF;
    RETURN last_key;
END $$;
