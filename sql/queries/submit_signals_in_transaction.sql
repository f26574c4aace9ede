SELECT aioqueue.submit_signals(NULL, $1::text, $2::text, $3::text, $4::text) IS NULL, pg_current_xact_id()::text
