-- It only inserts, so it stalls no worker.
SELECT aioqueue.cancel_at_commit($1::bigint), pg_current_xact_id()::text
