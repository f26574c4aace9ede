-- Locks the settled claims, then their semaphores and batches; skips locked ready rows.
SELECT * FROM aioqueue.exchange(
    $1, $2, $3, $4::text::jsonb, $5::text::bigint[], $6::text::bigint[], $7::text::jsonb, $8)
