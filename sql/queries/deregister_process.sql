DELETE FROM aioqueue.processes WHERE id = $1
