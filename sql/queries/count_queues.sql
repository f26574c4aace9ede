SELECT * FROM aioqueue.count_queues($1::text::jsonb, $2)
