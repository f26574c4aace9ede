SELECT id, task, state, result, result_error, error, has_more FROM aioqueue.read_children($1, $2, $3, $4, $5)
