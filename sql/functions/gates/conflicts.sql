-- Discards the waiters of these locked keys that were only to run if a slot was free.
CREATE OR REPLACE FUNCTION aioqueue.drop_conflicts(keys text[], most integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    dropped bigint[];
BEGIN
    WITH conflict AS (
        DELETE FROM aioqueue.blocked_executions WHERE ctid = ANY (ARRAY(
            SELECT waiter.ctid FROM unnest(keys) AS listed (key), LATERAL (
                SELECT ctid FROM aioqueue.blocked_executions
                WHERE key = listed.key AND may_drop AND (
                    SELECT taken >= (SELECT size FROM aioqueue.gates WHERE name = gate)
                    FROM aioqueue.semaphores WHERE key = listed.key)
                LIMIT most FOR UPDATE SKIP LOCKED
            ) AS waiter
            LIMIT most))
        RETURNING job_id
    )
    SELECT array_agg(job_id) INTO dropped FROM conflict;
    IF dropped IS NULL THEN
        RETURN;
    END IF;

    INSERT INTO aioqueue.finished_executions (job_id, finished_at, state)
    SELECT id, clock_timestamp(), 'discarded' FROM aioqueue.jobs WHERE id = ANY (dropped);
    PERFORM aioqueue.leave_notice('abandoned', dropped);
    IF cardinality(dropped) = most THEN
        PERFORM aioqueue.request_admission_again(keys);
    END IF;
    PERFORM aioqueue.record_endings(aioqueue.leavers_of(dropped, 'discarded'));
END $$;

CREATE OR REPLACE FUNCTION aioqueue.request_admission_again(keys text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM aioqueue.request_admission(gate, '', 0, array_agg(key))
    FROM aioqueue.semaphores WHERE key = ANY (keys) GROUP BY gate;
END $$;

-- Those of the keys that have a waiter more urgent than one of their holders.
CREATE OR REPLACE FUNCTION aioqueue.contested_keys(keys text[]) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT key FROM unnest(keys) AS listed (key)
        WHERE (SELECT rank FROM aioqueue.blocked_executions WHERE key = listed.key ORDER BY rank LIMIT 1)
            < (SELECT rank FROM aioqueue.slots WHERE key = listed.key ORDER BY rank DESC LIMIT 1));
END $$;

-- Sends holders that have not started back to wait, one for each waiter that is more urgent.
CREATE OR REPLACE FUNCTION aioqueue.displace_holders(keys text[], most integer) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    share constant integer := greatest(most / cardinality(keys), 1);
    holder_ids bigint[];
    holder_keys text[];
    holders aioqueue.leaver[];
    displaced bigint[];
BEGIN
    SELECT array_agg(holder.job_id), array_agg(DISTINCT listed.key) INTO holder_ids, holder_keys
    FROM unnest(keys) AS listed (key),
    LATERAL (
        SELECT ARRAY(SELECT rank FROM aioqueue.blocked_executions WHERE key = listed.key ORDER BY rank LIMIT share)
        OFFSET 0
    ) AS waiters (ranks),
    LATERAL (
        SELECT job_id, rank, row_number() OVER () AS place FROM (
            SELECT job_id, rank FROM aioqueue.slots
            WHERE key = listed.key AND rank > ranks[1]
              AND (SELECT true FROM aioqueue.claim_of(job_id)) IS NULL
            ORDER BY rank DESC, job_id DESC LIMIT cardinality(ranks)
        ) AS least_urgent
    ) AS holder
    WHERE ranks[place] < holder.rank;

    holders := aioqueue.leavers_of(holder_ids, NULL);
    PERFORM aioqueue.lock_semaphores(array_agg(gate), array_agg(key)) FROM aioqueue.slots_of(holders);
    -- Until then one of them could run, give up its slot, and begin to wait for a retry.
    displaced := aioqueue.withdraw_jobs(ARRAY(
        SELECT holder FROM unnest(holders) AS holder
        WHERE EXISTS (
            SELECT FROM aioqueue.slots_of(ARRAY[holder]) AS own, LATERAL (
                SELECT FROM aioqueue.slots WHERE (key, rank, job_id) = (own.key, own.rank, own.job_id) LIMIT 1
            ) AS held
            WHERE own.key = ANY (holder_keys))));
    PERFORM aioqueue.place_jobs(ARRAY(SELECT ROW(unnest(displaced), NULL, 0, false)::aioqueue.placement));
    PERFORM aioqueue.release_jobs(aioqueue.leavers_of(displaced, NULL), aioqueue.keys_of(holders));
    -- For the holders that were on the move, or beyond this step's share.
    IF holders <> '{}' THEN
        PERFORM aioqueue.request_admission_again(holder_keys);
    END IF;
END $$;
