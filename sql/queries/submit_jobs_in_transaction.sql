-- Locks only the unique keys of its jobs. It does not NOTIFY, which would make the callers'
-- commits take turns; the transaction's id lets the library do that afterwards.
SELECT to_json(aioqueue.submit_jobs(
           NULL, $1::text, $2::text, $3::text::integer[], $4::text, $5::text::json, $6::bigint,
           $7::text::jsonb))::text,
       pg_current_xact_id()::text
