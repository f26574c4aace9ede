-- Each of these counts the jobs on some pages of some tables: `pages` is {table: [first, end]}. It returns
-- the largest `most_groups` groups, each known by its first two columns. Sequential and plain index scans are
-- off, since under stale statistics either could read a whole table in place of those pages.

CREATE OR REPLACE FUNCTION aioqueue.is_on(row_id tid, pages jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT row_id >= ('(' || (pages ->> 0) || ',0)')::tid AND row_id < ('(' || (pages ->> 1) || ',0)')::tid
$$;

CREATE OR REPLACE FUNCTION aioqueue.count_queues(pages jsonb, most_groups integer)
RETURNS TABLE (queue text, state text, jobs bigint, oldest_at timestamptz) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_indexscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT queue, 'ready', sum(last_id - first_id + 1)::bigint, min(ready_at) FROM aioqueue.ready_executions
    WHERE aioqueue.is_on(ctid, pages -> 'ready') GROUP BY queue
    UNION ALL
    SELECT queue, 'scheduled', count(*), NULL FROM aioqueue.scheduled_executions
    WHERE aioqueue.is_on(ctid, pages -> 'scheduled') GROUP BY queue
    UNION ALL
    SELECT queue, 'blocked', count(*), NULL FROM aioqueue.blocked_executions
    WHERE aioqueue.is_on(ctid, pages -> 'blocked') GROUP BY queue
    UNION ALL
    SELECT queue, 'suspended', count(*), NULL FROM aioqueue.suspended_executions
    WHERE aioqueue.is_on(ctid, pages -> 'suspended') GROUP BY queue
    UNION ALL
    SELECT queue, 'failed', count(*), NULL FROM aioqueue.failed_executions
    WHERE aioqueue.is_on(ctid, pages -> 'failed') GROUP BY queue
    UNION ALL
    SELECT queue, 'claimed', count(*), NULL FROM aioqueue.claimed_executions AS claim, unnest(ids) AS job_id,
    LATERAL (SELECT queue FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job
    WHERE aioqueue.is_on(claim.ctid, pages -> 'claimed') GROUP BY queue
    ORDER BY 3 DESC LIMIT most_groups;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.count_failures(pages jsonb, most_groups integer) RETURNS TABLE (
    task text, error_type text, jobs bigint, newest_id bigint, last_at timestamptz,
    lowest_hash integer, highest_hash integer
) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_indexscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT task, error_type, count(*), max(job_id), max(failed_at),
           min(hashtext(error_message)), max(hashtext(error_message))
    FROM aioqueue.failed_executions WHERE aioqueue.is_on(ctid, pages -> 'failed')
    GROUP BY task, error_type ORDER BY 3 DESC LIMIT most_groups;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.count_fair_keys(pages jsonb, most_groups integer)
RETURNS TABLE (queue text, fair_key text, jobs bigint, newest_id bigint) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_indexscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT queue, fair_key, count(*), max(job_id) FROM (
        SELECT unnest(ARRAY(SELECT generate_series(first_id, last_id))) FROM aioqueue.ready_executions
        WHERE aioqueue.is_on(ctid, pages -> 'ready') AND turn + 0 > 0  -- the sum keeps this off the indexes
        UNION ALL
        SELECT job_id FROM aioqueue.blocked_executions
        WHERE aioqueue.is_on(ctid, pages -> 'blocked') AND turn + 0 > 0
    ) AS waiting (job_id),
    LATERAL (SELECT queue, fair_key FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job
    WHERE fair_key <> '' GROUP BY queue, fair_key ORDER BY 3 DESC LIMIT most_groups;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.count_waiters(pages jsonb, most_groups integer)
RETURNS TABLE (gate text, key text, jobs bigint) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_indexscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT substring(key FROM '^[^/]*/[^/]*'), key, jobs FROM (
        SELECT key, count(*) AS jobs FROM aioqueue.blocked_executions
        WHERE aioqueue.is_on(ctid, pages -> 'blocked') AND NOT starts_with(key, 'chunk/')
        GROUP BY key ORDER BY 2 DESC LIMIT most_groups
    ) AS longest;
END $$;
