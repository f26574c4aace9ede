SELECT job_id, name, kind, is_saved, signal, value, is_large FROM aioqueue.read_steps($1::text::bigint[])
