-- Skips locked rows; locks the jobs' semaphores and batches.
SELECT unnest(aioqueue.act_on_jobs($1, $2::text::bigint[]))
