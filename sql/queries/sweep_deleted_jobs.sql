-- Skips locked rows; locks the jobs' semaphores and batches.
SELECT aioqueue.sweep_deleted_jobs($1)
