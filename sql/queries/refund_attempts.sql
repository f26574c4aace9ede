-- Skips locked jobs; locks the batches of those that it retries.
SELECT unnest(aioqueue.refund_attempts($1::text::bigint[], $2, $3))
