-- The due schedules that this process may fire, dynamic ones and those in its code, followed by
-- the next to come. Passes over those that are locked, as by a caller's transaction. Firing checks each again.
WITH mine AS NOT MATERIALIZED (
    SELECT key, timing::text, declared_at, next_run_at, now() FROM aioqueue.recurring_tasks
    WHERE declared_by IS NULL OR declared_by = $1
       OR key IN (SELECT unnest(schedules) FROM aioqueue.processes WHERE id = $1)
)
(SELECT mine.* FROM (SELECT * FROM mine WHERE next_run_at <= now() ORDER BY next_run_at OFFSET 0) AS mine,
 LATERAL (SELECT FROM aioqueue.recurring_tasks WHERE key = mine.key FOR SHARE SKIP LOCKED) AS unlocked LIMIT $2)
UNION ALL
(SELECT * FROM mine WHERE next_run_at > now() ORDER BY next_run_at LIMIT 1)
