SELECT id, is_stopping, to_json(overdue_jobs) FROM aioqueue.processes WHERE instance = $1
