SELECT aioqueue.visit_chunks($1, $2)
