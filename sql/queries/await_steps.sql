SELECT job_id, name, kind, is_saved, signal, value, is_large FROM aioqueue.await_steps($1, $2::text::json)
