-- Locks are always taken in one order: execution rows, then semaphores by key, then batches by
-- id. So a transaction passes all its keys to one call of release_links, at its end. Callers'
-- transactions take none of these locks.

CREATE OR REPLACE FUNCTION aioqueue.gate_keys(departures aioqueue.departure[])
RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT gate ->> 'key' FROM unnest(departures), jsonb_array_elements(gates) AS gate);
END $$;

-- Counts members of a batch that have ended, and enqueues its callbacks after the last one.
-- The lock on the batch's row makes that happen once.
CREATE OR REPLACE FUNCTION aioqueue.count_members(batch bigint, successes bigint, failures bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    counted aioqueue.batches;
    added bigint;
BEGIN
    PERFORM FROM aioqueue.batches WHERE id = batch FOR UPDATE;
    WITH addition AS (DELETE FROM aioqueue.batch_additions WHERE batch_id = batch RETURNING members)
    SELECT coalesce(sum(members), 0) INTO added FROM addition;

    UPDATE aioqueue.batches
    SET total = total + added, succeeded = succeeded + successes, failed = failed + failures
    WHERE id = batch
    RETURNING * INTO counted;

    IF counted.finished_at IS NULL AND counted.succeeded + counted.failed = counted.total THEN
        UPDATE aioqueue.batches SET finished_at = clock_timestamp(), called = (
            SELECT aioqueue.insert_stored_jobs(
                array_agg(counted.callbacks -> event), array_agg(jsonb_build_object('batch', batch)))
            FROM unnest(ARRAY[CASE WHEN counted.failed = 0 THEN 'success' ELSE 'failure' END, 'finish'])
                AS event
            WHERE counted.callbacks ? event)
        WHERE id = batch;
    END IF;
END $$;

-- The one way out for linked jobs: frees their slots and refills them, and for those that have
-- ended, gives up their unique keys and counts them into their batches. `keys` are further
-- semaphores to refill. Returns the lowest id that became ready.
CREATE OR REPLACE FUNCTION aioqueue.release_links(
    departures aioqueue.departure[], starters bigint[] DEFAULT '{}', keys text[] DEFAULT '{}',
    changes jsonb DEFAULT '{}'
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    lowest_admitted bigint;
    dropped bigint[];
    unique_keys text[];
    ended bigint[];
    has_batches boolean;
    batch record;
BEGIN
    keys := keys || aioqueue.gate_keys(departures);
    IF keys <> '{}' THEN
        SELECT * INTO lowest_admitted, dropped
        FROM aioqueue.admit(keys, ARRAY(SELECT job_id FROM unnest(departures)), starters, changes);
    END IF;
    IF dropped IS NOT NULL THEN
        departures := departures || ARRAY(
            SELECT (id, NULL, unique_key, batch_id, 'discarded')::aioqueue.departure
            FROM aioqueue.jobs WHERE id = ANY (dropped));
    END IF;

    SELECT array_agg(unique_key) FILTER (WHERE unique_key IS NOT NULL), array_agg(job_id),
           bool_or(batch_id IS NOT NULL)
    INTO unique_keys, ended, has_batches
    FROM unnest(departures) WHERE ending IS NOT NULL;

    IF unique_keys IS NOT NULL THEN
        DELETE FROM aioqueue.unique_keys AS taken WHERE key = ANY (ARRAY(
            SELECT key FROM aioqueue.unique_keys AS held
            WHERE key = ANY (unique_keys) AND job_id = ANY (ended) FOR UPDATE SKIP LOCKED));
    END IF;
    IF has_batches THEN
        FOR batch IN
            SELECT batch_id, count(*) FILTER (WHERE ending = 'finished') AS successes,
                   count(*) FILTER (WHERE ending <> 'finished') AS failures
            FROM unnest(departures) WHERE batch_id IS NOT NULL AND ending IS NOT NULL
            GROUP BY batch_id ORDER BY batch_id
        LOOP
            PERFORM aioqueue.count_members(batch.batch_id, batch.successes, batch.failures);
        END LOOP;
    END IF;
    RETURN lowest_admitted;
END $$;
