SELECT aioqueue.lost_claims($1, ARRAY[$2::bigint], ARRAY[$3::bigint]) <> '{}'
