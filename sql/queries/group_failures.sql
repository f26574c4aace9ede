-- Counts the newest $1 failed jobs, and estimates the older ones from the pages $2, each of
-- which stands for $3 pages.
WITH older (below) AS (
    SELECT job_id + 1 FROM aioqueue.failed_executions ORDER BY job_id DESC OFFSET $1 LIMIT 1
), seen AS (
    (SELECT job_id, task, error_type, hashtext(error_message) AS message, failed_at, 1 AS weight
     FROM aioqueue.failed_executions ORDER BY job_id DESC LIMIT $1)
    UNION ALL
    SELECT job_id, task, error_type, hashtext(error_message), failed_at, $3::integer
    FROM unnest((SELECT $2::text::bigint[])) AS page, LATERAL (
        SELECT * FROM aioqueue.failed_executions
        WHERE ctid BETWEEN format('(%s,0)', page)::tid AND format('(%s,65535)', page)::tid
        OFFSET 0  -- keeps this a scan of one page, whatever the statistics say
    ) AS failed
    WHERE job_id < (SELECT below FROM older)
), grouped AS (
    SELECT task, error_type, sum(weight)::bigint AS jobs, max(job_id) AS newest,
           min(message) <> max(message) AS messages_differ, max(failed_at) AS last_failed_at
    FROM seen GROUP BY task, error_type
)
SELECT task, error_type, jobs, $3 = 1 OR NOT EXISTS (SELECT FROM older) AS exact,
       (SELECT error_message FROM aioqueue.failed_executions WHERE job_id = newest),
       messages_differ, newest, last_failed_at
FROM grouped ORDER BY jobs DESC, newest DESC
