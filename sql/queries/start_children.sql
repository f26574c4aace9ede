SELECT lost, ids FROM aioqueue.start_children($1, $2, $3, $4, $5, $6, $7::text::integer[], $8, $9::text::json)
