DELETE FROM aioqueue.recurring_tasks WHERE key = $1 AND declared_by IS NULL RETURNING key
