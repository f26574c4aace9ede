SELECT id FROM aioqueue.processes WHERE instance = $1
