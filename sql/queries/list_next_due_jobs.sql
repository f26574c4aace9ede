-- The $2 scheduled jobs that are due next after the job $1, and the id to go on from. If that job is
-- no longer scheduled, it has most likely fallen due with all before it, so this starts at the front.
WITH seen AS (
    SELECT job_id, scheduled_at FROM aioqueue.scheduled_executions
    WHERE scheduled_at IS NOT NULL AND (scheduled_at, job_id) > (coalesce(
        (SELECT scheduled_at FROM aioqueue.scheduled_executions WHERE job_id = $1), '-infinity'), $1)
    ORDER BY scheduled_at, job_id LIMIT $2
)
SELECT to_json(ids)::text, ids[$2]
FROM (SELECT ARRAY(SELECT job_id FROM seen ORDER BY scheduled_at, job_id)) AS listed (ids)
