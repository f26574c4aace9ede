-- A rate's slot stays taken from its job's start until a dispatcher ends its cool-down. So a start changes
-- no count, and needs no lock.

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

-- A large rate wants more holders as its jobs start. Topping up a few keys by many costs less than all by
-- one, so this locks up to `most_keys`, at random, and returns them. In case no later start picks the others,
-- it leaves an empty cool-down, at whose end a dispatcher does.
CREATE OR REPLACE FUNCTION aioqueue.lock_for_top_up(rate aioqueue.gates, keys text[], most_keys integer)
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    locked constant text[] := ARRAY(
        SELECT key FROM (SELECT key FROM unnest(keys) AS key ORDER BY random()) AS shuffled, LATERAL (
            SELECT FROM aioqueue.semaphores WHERE key = shuffled.key FOR NO KEY UPDATE SKIP LOCKED
        ) AS semaphore
        LIMIT most_keys);
BEGIN
    IF cardinality(locked) < cardinality(keys) THEN
        INSERT INTO aioqueue.cooldowns (started_at, gate, keys, starts)
        VALUES (aioqueue.rounded_now('250 ms') - rate.period, rate.name, keys, array_fill(0, ARRAY[cardinality(keys)]));
    END IF;
    RETURN locked;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.is_cooling(gate_key text, taken integer) RETURNS boolean LANGUAGE sql STABLE
AS $$ SELECT taken > (SELECT count(*) FROM aioqueue.slots WHERE key = gate_key) $$;
