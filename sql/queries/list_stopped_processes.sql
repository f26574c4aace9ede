SELECT id, to_json(overdue_jobs) FROM aioqueue.stopped_processes
