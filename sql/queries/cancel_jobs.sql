-- Skips locked rows; locks the jobs' semaphores and batches.
SELECT unnest(aioqueue.end_jobs($1::text::bigint[], 'cancelled'))
