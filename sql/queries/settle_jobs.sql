-- Locks the claims, then their semaphores and batches.
SELECT id, coalesce(id = ANY (cancelled), false)
FROM aioqueue.settle_for($1, $2::text::json), unnest(settled) AS id
