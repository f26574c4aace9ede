-- Skips locked rows.
SELECT unnest(aioqueue.hasten_jobs($1::text::bigint[]))
