-- The due schedules that this process may fire, dynamic ones and those in its code, followed by
-- the next to come. Takes no lock: firing checks each again.
WITH mine AS NOT MATERIALIZED (
    SELECT key, timing::text, declared_at, next_run_at, now() FROM aioqueue.recurring_tasks
    WHERE declared_by IS NULL OR declared_by = $1
       OR key IN (SELECT unnest(schedules) FROM aioqueue.processes WHERE id = $1)
)
(SELECT * FROM mine WHERE next_run_at <= now() ORDER BY next_run_at LIMIT $2)
UNION ALL
(SELECT * FROM mine WHERE next_run_at > now() ORDER BY next_run_at LIMIT 1)
