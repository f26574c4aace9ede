SELECT unnest(cancelling) FROM aioqueue.claimed_executions WHERE cancelling IS NOT NULL AND process_id = $1
