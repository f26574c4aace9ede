SELECT to_json(receipt)::text FROM aioqueue.enqueue_receipts AS receipt WHERE token = $1
