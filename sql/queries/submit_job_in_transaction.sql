SELECT aioqueue.submit_job(NULL, $1::text, $2::text, $3::integer, $4::text, $5::text), pg_current_xact_id()::text
