SELECT to_json(aioqueue.save_steps(
    $1, $2::text::bigint[], $3::text::bigint[], $4, $5, $6::text::double precision[], $7))
