SELECT * FROM aioqueue.count_waiters($1::text::jsonb, $2)
