-- Those of the jobs that hold a slot, a unique key, or a place in a batch or a chunk.
CREATE OR REPLACE FUNCTION aioqueue.leavers_of(
    ids bigint[], ending text, has_started boolean DEFAULT false, rate_pause double precision DEFAULT NULL
) RETURNS aioqueue.leaver[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(id, priority, is_ordered, gate, gate_key, next_gate, next_gate_key, unique_key, batch_id,
                   ending, has_started, rate_pause, chunk_size IS NOT NULL)::aioqueue.leaver
        FROM aioqueue.jobs
        WHERE id = ANY (ids) AND num_nonnulls(gate_key, unique_key, batch_id, chunk_size) > 0
          -- Deleting a member by hand counts it too. All else that a leaver does is safe to repeat.
          AND (batch_id IS NULL OR ending IS NULL
               OR id IN (SELECT id FROM aioqueue.jobs WHERE id = ANY (ids) AND batch_id IS NOT NULL FOR KEY SHARE)));
END $$;

-- Jobs that have started give up their rate's slot, to cool, and keep their limit's.
CREATE OR REPLACE FUNCTION aioqueue.rate_leavers(holder bigint, ids bigint[], claims bigint[])
RETURNS aioqueue.leaver[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(job_id, rank, false, gate, key, NULL, NULL, NULL, NULL, 'started', true, NULL, false)
               ::aioqueue.leaver
        FROM aioqueue.slots_of((SELECT aioqueue.leavers_of(ARRAY(
            SELECT id FROM unnest(ids, claims) AS started (id, claim), aioqueue.claim_of(id) AS held
            WHERE (held.process_id, held.claim) = (holder, started.claim)), NULL)))
        WHERE (SELECT period IS NOT NULL FROM aioqueue.gates WHERE name = gate));
END $$;

CREATE OR REPLACE FUNCTION aioqueue.keys_of(leavers aioqueue.leaver[]) RETURNS text[] LANGUAGE sql IMMUTABLE
AS $$ SELECT array_agg(key) FROM aioqueue.slots_of(leavers) $$;

-- The one way out for jobs that hold something. `locked_keys` are further semaphores that the
-- transaction has locked. Returns the lowest id that the freed slots let in.
CREATE OR REPLACE FUNCTION aioqueue.release_jobs(leavers aioqueue.leaver[], locked_keys text[] DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    has record;
    handed record;
    lowest_admitted bigint;
BEGIN
    SELECT bool_or(num_nonnulls(gate_key, next_gate_key) > 0) AS slots,
           bool_or(num_nonnulls(unique_key, batch_id) > 0 OR is_chunked) AS other_links
    INTO has FROM unnest(leavers);
    IF has.slots OR locked_keys IS NOT NULL THEN
        handed := aioqueue.hand_over(leavers);
        lowest_admitted := handed.lowest_admitted;
        IF handed.leavers IS NOT NULL OR locked_keys IS NOT NULL THEN
            lowest_admitted := least(lowest_admitted, aioqueue.release_slots(handed.leavers, locked_keys));
        END IF;
    END IF;
    IF has.other_links THEN
        PERFORM aioqueue.record_endings(leavers);
    END IF;
    RETURN lowest_admitted;
END $$;

-- Takes leavers off the lead of chunks. Gives up the unique keys of those that have ended, and counts them
-- into their batches.
CREATE OR REPLACE FUNCTION aioqueue.record_endings(leavers aioqueue.leaver[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    keys text[];
    key_holders bigint[];
    has_members boolean;
    chunked bigint[];
BEGIN
    SELECT array_agg(unique_key) FILTER (WHERE unique_key IS NOT NULL AND ending IS NOT NULL),
           array_agg(job_id) FILTER (WHERE unique_key IS NOT NULL AND ending IS NOT NULL),
           bool_or(batch_id IS NOT NULL AND ending IS NOT NULL), array_agg(job_id) FILTER (WHERE is_chunked)
    INTO keys, key_holders, has_members, chunked
    FROM unnest(leavers);

    IF chunked IS NOT NULL THEN
        PERFORM aioqueue.dismiss_leaders(chunked);
    END IF;
    IF keys IS NOT NULL THEN
        DELETE FROM aioqueue.unique_keys WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.unique_keys
            WHERE key = ANY (keys) AND job_id = ANY (key_holders) FOR UPDATE SKIP LOCKED));
    END IF;
    IF has_members THEN
        PERFORM aioqueue.count_members(batch_id, successes, failures) FROM (
            SELECT batch_id, count(*) FILTER (WHERE ending = 'finished') AS successes,
                   count(*) FILTER (WHERE ending <> 'finished') AS failures
            FROM unnest(leavers) WHERE batch_id IS NOT NULL AND ending IS NOT NULL
            GROUP BY batch_id ORDER BY batch_id
        ) AS batch;
    END IF;
END $$;
