SELECT to_json(ids)::text, ids[$2] FROM aioqueue.next_due_jobs($1, $2) AS ids
