-- Skips locked rows, then locks the jobs' batches.
SELECT unnest(aioqueue.retry_jobs($1::text::bigint[]))
