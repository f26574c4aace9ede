SELECT key, timing::text, job ->> 'task' AS task, job ->> 'queue' AS queue,
       declared_by IS NOT NULL AS static, last_run_at, next_run_at
FROM aioqueue.recurring_tasks
WHERE key > $1 AND (strpos(key, $3) > 0 OR strpos(job ->> 'task', $3) > 0)
  AND starts_with(key, $4) AND ($5::text IS NULL OR job ->> 'task' = $5)
ORDER BY key LIMIT $2
