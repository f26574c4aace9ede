SELECT is_first, has_old_snapshot FROM aioqueue.save_step_once($1::bigint, $2::bigint, $3::bigint, $4::text)
