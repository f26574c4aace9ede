-- For claims whose worker cannot speak for them. Locks them in id order, since several
-- processes may be at it, and then their semaphores and batches. Returns the ids settled.
WITH held AS MATERIALIZED (
    SELECT ARRAY(
        SELECT job_id FROM aioqueue.claimed_executions
        WHERE job_id = ANY (ARRAY(SELECT jsonb_object_keys($2::text::jsonb -> 'outcomes')::bigint))
          AND process_id = $1
        ORDER BY job_id FOR UPDATE
    ) AS ids
), settled AS MATERIALIZED (
    SELECT ids, aioqueue.settle($1, '{}', '{}', $2::text::jsonb, true) FROM held WHERE ids <> '{}'
)
SELECT unnest(ids) FROM settled
