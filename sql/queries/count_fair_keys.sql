SELECT * FROM aioqueue.count_fair_keys($1::text::jsonb, $2)
