-- A rate's slot stays taken from its job's start until a dispatcher ends its cool-down. So a start changes
-- no count, and locks its key only to let more jobs in.

-- A large rate hands its slots out bit by bit, so that its waiters keep their order and turns.
CREATE OR REPLACE FUNCTION aioqueue.most_holders_of_rate() RETURNS integer LANGUAGE sql IMMUTABLE AS $$ SELECT 100 $$;

CREATE OR REPLACE FUNCTION aioqueue.is_large_rate(size integer, period interval) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT period IS NOT NULL AND size > aioqueue.most_holders_of_rate() $$;

-- Rounded up, so that many cool-downs end together and one visit to each key serves them all.
CREATE OR REPLACE FUNCTION aioqueue.rounded_now(grain interval) RETURNS timestamptz LANGUAGE sql VOLATILE
AS $$ SELECT date_bin(grain, clock_timestamp(), 'epoch') + grain $$;

CREATE OR REPLACE FUNCTION aioqueue.start_cooldowns(rate aioqueue.gates, keys text[], starts integer[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO aioqueue.cooldowns (started_at, gate, keys, starts)
    SELECT aioqueue.rounded_now(least(CASE WHEN is_tight THEN rate.period / 100 ELSE rate.period END, '50 ms')),
           rate.name, array_agg(key), array_agg(started)
    FROM (
        -- The slots of a key that is far from its size need not come free on time.
        SELECT key, started, key COLLATE "C" IN (
            SELECT key FROM aioqueue.semaphores WHERE key = ANY (keys) AND taken >= rate.size / 2) AS is_tight
        FROM (SELECT unnest(keys) AS key, unnest(starts) AS started) AS given
    ) AS start
    GROUP BY is_tight;
END $$;

-- Starts the cool-downs of these changes, and returns how many. A large rate also wants new holders. If few of
-- its keys had starts, those are `top_ups`. If many had, they are only `candidates`, since it costs less to top
-- up some by many jobs than all by one. An empty cool-down then has a dispatcher visit all of them soon.
CREATE OR REPLACE FUNCTION aioqueue.count_starts(
    changes aioqueue.slot_change[], OUT top_ups text[], OUT candidates text[], OUT total integer
) LANGUAGE plpgsql AS $$
DECLARE
    few_keys constant integer := 4;
    rate aioqueue.gates;
    used record;
BEGIN
    total := 0;
    FOR used IN
        SELECT (SELECT gates FROM aioqueue.gates WHERE name = gate) AS rate, array_agg(key) AS keys,
               array_agg(started) AS starts, sum(started) AS total
        FROM unnest(changes) WHERE started > 0 GROUP BY gate
    LOOP
        rate := used.rate;
        total := total + used.total;
        PERFORM aioqueue.start_cooldowns(rate, used.keys, used.starts);
        CONTINUE WHEN NOT aioqueue.is_large_rate(rate.size, rate.period);
        IF cardinality(used.keys) <= few_keys THEN
            top_ups := top_ups || used.keys;
        ELSE
            candidates := candidates || used.keys;
            INSERT INTO aioqueue.cooldowns (started_at, gate, keys, starts)
            VALUES (aioqueue.rounded_now('250 ms') - rate.period, rate.name, used.keys,
                    array_fill(0, ARRAY[cardinality(used.keys)]));
        END IF;
    END LOOP;
END $$;

-- Locks the semaphores of up to `most` of these keys, at random and without waiting. Returns those keys.
CREATE OR REPLACE FUNCTION aioqueue.lock_some_semaphores(keys text[], most integer)
RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT key FROM (SELECT key FROM unnest(keys) AS key ORDER BY random()) AS shuffled, LATERAL (
            SELECT FROM aioqueue.semaphores WHERE key = shuffled.key FOR NO KEY UPDATE SKIP LOCKED
        ) AS semaphore
        LIMIT most);
END $$;

CREATE OR REPLACE FUNCTION aioqueue.is_cooling(gate_key text, taken integer) RETURNS boolean LANGUAGE sql STABLE
AS $$ SELECT taken > (SELECT count(*) FROM aioqueue.slots WHERE key = gate_key) $$;
