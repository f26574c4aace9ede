SELECT to_json(lost), to_json(ids) FROM aioqueue.start_children(
    $1, $2::text::bigint[], $3::text::bigint[], $4, $5, $6, $7::text::integer[], $8, $9::text::json)
