SELECT answer FROM aioqueue.enqueue_receipts WHERE token = $1
