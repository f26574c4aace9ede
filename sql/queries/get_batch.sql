SELECT id, total + (SELECT coalesce(sum(members), 0) FROM aioqueue.batch_additions WHERE batch_id = id) AS total,
       succeeded, failed, created_at, finished_at
FROM aioqueue.batches WHERE id = $1
