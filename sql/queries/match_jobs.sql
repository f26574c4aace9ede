SELECT to_json(aioqueue.match_jobs($1::text::bigint[], $2::text::jsonb))::text
