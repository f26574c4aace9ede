SELECT id, overdue_jobs FROM aioqueue.stopped_processes
