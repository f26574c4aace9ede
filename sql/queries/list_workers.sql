SELECT id FROM aioqueue.processes WHERE 'worker' = ANY (roles)
