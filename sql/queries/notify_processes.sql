-- Sends the payload $2, if there is one and either $4 or one of the transactions $3 has ended. Returns those that
-- have. It is a transaction of its own, since transactions that notify commit one at a time.
SELECT to_json(ended), CASE WHEN $2::text IS NOT NULL AND ($4 OR ended <> '{}') THEN pg_notify($1, $2) END
FROM (
    SELECT ARRAY(SELECT id FROM unnest($3::text::bigint[]) AS id
                 WHERE pg_visible_in_snapshot(id::text::xid8, pg_current_snapshot())) AS ended
    OFFSET 0
) AS watched
