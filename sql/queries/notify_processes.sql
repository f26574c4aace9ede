-- In a transaction of its own, since transactions that notify commit one at a time.
SELECT open.id
FROM (SELECT CASE WHEN $2::text IS NOT NULL THEN pg_notify($1, $2) END OFFSET 0) AS sent
LEFT JOIN (
    SELECT id FROM unnest($3::text::bigint[]) AS id
    WHERE NOT pg_visible_in_snapshot(id::text::xid8, pg_current_snapshot())
) AS open ON true
