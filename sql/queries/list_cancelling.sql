SELECT job_id FROM aioqueue.claimed_executions WHERE cancelling AND process_id = $1
