-- Whether a draining process has anything left to do or to wait for. One snapshot, so a job
-- that is moving between tables is not missed.
WITH served AS NOT MATERIALIZED (
    SELECT rtrim(pattern, '*') COLLATE "C" AS lowest,
           replace(pattern, '*', chr(1114111)) COLLATE "C" AS highest
    FROM unnest($2::text[]) AS pattern
), waiting AS NOT MATERIALIZED (
    SELECT queue FROM aioqueue.ready_executions
    UNION ALL
    SELECT queue FROM aioqueue.scheduled_executions WHERE $4 AND scheduled_at <= now()
    UNION ALL
    SELECT queue FROM aioqueue.scheduled_executions WHERE awaited_task = ANY ($3)
    UNION ALL
    -- Blocked jobs count while something is under way that could free a slot.
    SELECT queue FROM aioqueue.blocked_executions
    WHERE EXISTS (SELECT FROM aioqueue.claimed_executions WHERE linked)
       OR $4 AND (EXISTS (SELECT FROM aioqueue.cooldowns)
                  OR EXISTS (SELECT FROM aioqueue.pending_admissions))
)
SELECT EXISTS (SELECT FROM aioqueue.claimed_executions WHERE process_id = $1)
    OR EXISTS (
        SELECT FROM served, LATERAL (
            SELECT FROM waiting
            WHERE queue BETWEEN lowest AND highest
              AND queue <> ALL (ARRAY(SELECT queue FROM aioqueue.pauses))
            LIMIT 1
        ) AS job)
