-- Skips locked rows, then locks the semaphores that have new waiters.
SELECT after_queue, after_priority, has_moved, seconds_to_next, contested_keys, has_deleted_jobs,
       has_closing_batches, has_resumptions, has_cancellations, has_expiries, has_chunks
FROM aioqueue.dispatch($1, $2, $3)
