SELECT aioqueue.record_runs($1::text::jsonb)
