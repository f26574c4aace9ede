-- Runs the schedule $1 unless it has been run by hand since $3, and records it as done by $4
-- through $5. Locks its row, and the job's unique key if it has one. No row if there is no schedule.
WITH schedule AS MATERIALIZED (
    SELECT key, last_manual_run_at FROM aioqueue.recurring_tasks
    WHERE key = $1 AND aioqueue.wait_for_locks('1s') FOR NO KEY UPDATE
), run AS MATERIALIZED (
    SELECT job_id, is_duplicate FROM schedule LEFT JOIN LATERAL (
        SELECT * FROM aioqueue.run_schedule(key, coalesce($2, now()))
        WHERE (last_manual_run_at > $3) IS NOT TRUE OFFSET 0
    ) AS enqueued ON true
), noted AS (
    UPDATE aioqueue.recurring_tasks SET last_run_at = now(), last_manual_run_at = clock_timestamp()
    FROM run WHERE key = $1 AND NOT is_duplicate
), recorded AS (
    INSERT INTO aioqueue.manual_actions (job_id, serial, attempts, action, actor, via)
    SELECT job_id, 1, 0, 'run_schedule', $4, $5 FROM run WHERE NOT is_duplicate ON CONFLICT DO NOTHING
)
SELECT job_id, is_duplicate FROM run
