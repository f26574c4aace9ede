SELECT key, timing::text, job ->> 0 AS task, job ->> 1 AS queue, declared_by IS NOT NULL AS static,
       last_run_at, next_run_at
FROM aioqueue.recurring_tasks WHERE key > $1 ORDER BY key LIMIT $2
