-- Skips locked rows, then locks the semaphores that have new waiters.
SELECT * FROM aioqueue.dispatch($1)
