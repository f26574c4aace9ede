SELECT id, is_stopping, overdue_jobs FROM aioqueue.processes WHERE instance = $1
