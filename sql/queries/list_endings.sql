SELECT id, task, state, result, result_error, error FROM aioqueue.endings_of($1::text::bigint[])
