SELECT to_json(changed)::text, still_running, to_json(locked)::text
FROM aioqueue.act_by_hand($1, $2::text::bigint[], $3::text[], $4, $5, $6, $7, $8, $9)
