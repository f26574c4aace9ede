DELETE FROM aioqueue.pauses WHERE queue = $1
