-- A chunk is put together when its leader has been claimed, so it is as full as it can be by then.

-- Jobs may run in one chunk if they are alike in all that decides when they start.
CREATE OR REPLACE FUNCTION aioqueue.chunk_key(
    task text, chunk_group text, queue text, priority integer, gate_key text, next_gate_key text, fair_key text
) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT 'chunk/' || left(encode(sha256(convert_to(
        ROW(task, chunk_group, queue, priority, gate_key, next_gate_key, fair_key)::text, 'UTF8')), 'hex'), 32)
$$;

-- Blocks jobs until their chunk is full, or until their `due_at`.
CREATE OR REPLACE FUNCTION aioqueue.insert_members(members aioqueue.placement[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH member AS (
        INSERT INTO aioqueue.blocked_executions (
            job_id, turn, rank, priority, bytes, gates_passed, may_drop, is_last_hurdle, key, queue, task, due_at)
        SELECT id, 0, priority, priority, bytes, -1, false, false,
               aioqueue.chunk_key(task, chunk_group, queue, priority, gate_key, next_gate_key, fair_key), queue,
               task, due_at
        FROM unnest(members), LATERAL (SELECT * FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job
        RETURNING key
    )
    INSERT INTO aioqueue.chunk_visits (key) SELECT DISTINCT key FROM member;
END $$;

-- Gives a chunk key a leader if its chunk is full or is due by `moment`. Returns when to look again.
CREATE OR REPLACE FUNCTION aioqueue.appoint_leader(chunk_key text, moment timestamptz)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    leader bigint;
    size integer;
    starts_at timestamptz;
BEGIN
    SELECT job_id, coalesce((SELECT chunk_size FROM aioqueue.jobs WHERE id = job_id), 1) INTO leader, size
    FROM aioqueue.blocked_executions WHERE key = chunk_key
    ORDER BY rank, turn, job_id LIMIT 1 FOR UPDATE SKIP LOCKED;
    SELECT CASE WHEN count(*) = size THEN moment ELSE min(due_at) END INTO starts_at FROM (
        SELECT due_at FROM aioqueue.blocked_executions WHERE key = chunk_key
        ORDER BY rank, turn, job_id LIMIT coalesce(size, 1)
    ) AS member;
    IF leader IS NULL OR starts_at > moment THEN
        RETURN starts_at;
    END IF;

    INSERT INTO aioqueue.chunk_leaders (job_id, key) SELECT id, chunk_key FROM aioqueue.jobs WHERE id = leader
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN clock_timestamp();  -- another has been appointed, or this one has been deleted by hand
    END IF;
    DELETE FROM aioqueue.blocked_executions WHERE job_id = leader;
    PERFORM aioqueue.place_jobs(ARRAY[ROW(leader, NULL, 0, false)::aioqueue.placement], are_leaders => true);
    RETURN NULL;
END $$;

-- A dispatcher's step. With `hurried_tasks`, it starts their chunks however small. Returns whether it did anything.
CREATE OR REPLACE FUNCTION aioqueue.visit_chunks(most integer, hurried_tasks text[]) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment constant timestamptz := CASE WHEN hurried_tasks IS NULL THEN clock_timestamp() ELSE 'infinity' END;
    keys text[];
BEGIN
    -- One at a time, since two that appoint leaders would wait for each other.
    IF NOT pg_try_advisory_xact_lock(aioqueue.lock_id('chunk_leaders')) THEN
        RETURN false;
    END IF;
    keys := ARRAY(SELECT DISTINCT key FROM (
        SELECT key FROM aioqueue.chunk_visits AS visit
        WHERE due_at <= moment AND (hurried_tasks IS NULL OR (
            SELECT task = ANY (hurried_tasks) FROM aioqueue.blocked_executions WHERE key = visit.key
            ORDER BY rank, turn, job_id LIMIT 1))
        ORDER BY due_at LIMIT most
    ) AS due);
    DELETE FROM aioqueue.chunk_visits WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM aioqueue.chunk_visits WHERE key = ANY (keys) ORDER BY key LIMIT 10 * most));

    -- A key that has a leader is visited when that one goes.
    INSERT INTO aioqueue.chunk_visits (due_at, key)
    SELECT due_at, key FROM (
        SELECT aioqueue.appoint_leader(key, moment) AS due_at, key FROM unnest(keys) AS listed (key)
        WHERE (SELECT true FROM aioqueue.chunk_leaders WHERE key = listed.key) IS NULL OFFSET 0
    ) AS visited WHERE due_at IS NOT NULL;
    RETURN keys <> '{}';
END $$;

-- For jobs that leave their way to a worker, and may have been leaders.
CREATE OR REPLACE FUNCTION aioqueue.dismiss_leaders(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH leader AS (DELETE FROM aioqueue.chunk_leaders WHERE job_id = ANY (ids) RETURNING key)
    INSERT INTO aioqueue.chunk_visits (key) SELECT key FROM leader;
END $$;

-- Claims the jobs that run with a claimed leader: up to `wanted`, with about `most_bytes` of arguments.
-- They take no slots. The next leader is appointed at once if its chunk is ready.
CREATE OR REPLACE FUNCTION aioqueue.fill_chunk(
    holder bigint, leader bigint, leader_claim bigint, serial bigint, wanted integer, most_bytes bigint
) RETURNS aioqueue.claim LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    chunk_key text;
    runs aioqueue.run[];
    claim aioqueue.claim;
BEGIN
    IF aioqueue.lost_claims(holder, ARRAY[leader], ARRAY[leader_claim]) = '{}' THEN
        DELETE FROM aioqueue.chunk_leaders WHERE job_id = leader RETURNING key INTO chunk_key;
    END IF;
    IF chunk_key IS NULL THEN
        RETURN claim;
    END IF;

    WITH member AS (
        DELETE FROM aioqueue.blocked_executions WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM (
                SELECT ctid, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM (
                    SELECT ctid, bytes FROM aioqueue.blocked_executions WHERE key = chunk_key
                    ORDER BY rank, turn, job_id LIMIT wanted FOR UPDATE SKIP LOCKED
                ) AS front
            ) AS summed WHERE bytes <= most_bytes))
        RETURNING job_id
    )
    SELECT array_agg(ROW(job_id, job_id, now())::aioqueue.run ORDER BY job_id) INTO runs FROM member;
    IF runs IS NOT NULL THEN
        claim := aioqueue.withhold_cancelled(aioqueue.hold_jobs(holder, serial, runs, false));
    END IF;

    PERFORM aioqueue.appoint_leader(chunk_key, clock_timestamp());
    claim.has_more := EXISTS (SELECT FROM aioqueue.chunk_leaders WHERE key = chunk_key);
    IF NOT claim.has_more THEN
        INSERT INTO aioqueue.chunk_visits (key) VALUES (chunk_key);
    END IF;
    RETURN claim;
END $$;
