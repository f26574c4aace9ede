SELECT key, timing::text, job ->> 0 AS task, job ->> 1 AS queue, declared_by IS NOT NULL AS static,
       last_run_at, next_run_at
FROM aioqueue.recurring_tasks
WHERE key > $1 AND (strpos(key, $3) > 0 OR strpos(job ->> 0, $3) > 0)
ORDER BY key LIMIT $2
