SELECT id, succeeded, failed, created_at, finished_at,
       total + (SELECT coalesce(sum(members), 0) FROM aioqueue.batch_additions WHERE batch_id = id) AS total
FROM aioqueue.batches WHERE id <= $1 ORDER BY id DESC LIMIT $2
