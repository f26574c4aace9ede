-- For claims whose worker cannot speak for them. Locks them in id order, since several
-- processes may be at it, and then their semaphores and batches. Passes over a crashed job whose
-- own row a caller holds. Returns the ids settled, and whether each was being cancelled.
WITH given AS MATERIALIZED (
    SELECT $2::text::jsonb
), held AS MATERIALIZED (
    SELECT job_id, cancelling, (TABLE given) -> job_id::text AS outcome
    FROM aioqueue.claimed_executions
    WHERE job_id = ANY (ARRAY(SELECT jsonb_object_keys((TABLE given))::bigint))
      AND process_id = $1
    ORDER BY job_id FOR UPDATE OF claimed_executions
), free AS MATERIALIZED (
    SELECT array_agg(job_id) AS ids, array_agg(cancelling) AS cancelled,
           jsonb_object_agg(job_id, outcome) AS outcomes
    FROM held
    WHERE NOT outcome ? 'ran'
       OR (SELECT true FROM aioqueue.jobs WHERE id = job_id FOR NO KEY UPDATE SKIP LOCKED)
), settled AS MATERIALIZED (
    SELECT ids, cancelled,
           aioqueue.settle($1, '{}', '{}', jsonb_build_object('outcomes', outcomes), true)
    FROM free WHERE ids IS NOT NULL
)
SELECT unnest(ids), unnest(cancelled) FROM settled
