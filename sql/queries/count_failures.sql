SELECT * FROM aioqueue.count_failures($1::text::jsonb, $2)
