-- Not one that a live process has in its code.
DELETE FROM aioqueue.recurring_tasks
WHERE key = $1 AND NOT EXISTS (SELECT FROM aioqueue.processes WHERE key = ANY (schedules))
RETURNING key
