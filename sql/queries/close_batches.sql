-- Skips locked batches.
SELECT aioqueue.close_batches($1)
