-- Whether a draining process has anything left to do or to wait for. One snapshot, so a job
-- that is moving between tables is not missed.
WITH served AS NOT MATERIALIZED (
    SELECT rtrim(pattern, '*') COLLATE "C" AS lowest,
           replace(pattern, '*', chr(1114111)) COLLATE "C" AS highest
    FROM unnest($2::text[]) AS pattern
), moving AS NOT MATERIALIZED (
    -- The keys of which a slot will come free by itself.
    SELECT (gate ->> 'key') COLLATE "C" AS key
    FROM aioqueue.claimed_executions,
         jsonb_array_elements((SELECT gates FROM aioqueue.jobs WHERE id = job_id)) AS gate
    WHERE linked
    UNION ALL
    SELECT key FROM aioqueue.cooldowns WHERE $4
    UNION ALL
    SELECT key FROM aioqueue.pending_admissions WHERE $4
), waiting AS NOT MATERIALIZED (
    SELECT queue FROM aioqueue.ready_executions
    UNION ALL
    SELECT queue FROM aioqueue.scheduled_executions WHERE $4 AND scheduled_at <= now()
    UNION ALL
    SELECT queue FROM aioqueue.scheduled_executions WHERE awaited_task = ANY ($3)
    UNION ALL
    SELECT queue FROM aioqueue.blocked_executions WHERE key = ANY (ARRAY(TABLE moving))
    UNION ALL
    -- Last, as it costs the most: the keys whose holders wait for one of those at a second gate.
    SELECT queue FROM aioqueue.blocked_executions WHERE key = ANY (ARRAY(
        SELECT (SELECT gates -> 0 ->> 'key' FROM aioqueue.jobs WHERE id = job_id)
        FROM aioqueue.blocked_executions
        WHERE key = ANY (ARRAY(TABLE moving)) AND slots IS NOT NULL))
)
SELECT EXISTS (SELECT FROM aioqueue.claimed_executions WHERE process_id = $1)
    OR EXISTS (
        SELECT FROM served, LATERAL (
            SELECT FROM waiting
            WHERE queue BETWEEN lowest AND highest
              AND queue <> ALL (ARRAY(SELECT queue FROM aioqueue.pauses))
            LIMIT 1
        ) AS job)
