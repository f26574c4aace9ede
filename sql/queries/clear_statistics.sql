-- Deletes up to $1 old rows of each table and length of period. Returns how many in all.
WITH totals AS (
    DELETE FROM aioqueue.run_totals WHERE ctid = ANY (ARRAY(
        SELECT old.ctid FROM aioqueue.periods_at(now()) AS period, LATERAL (
            SELECT ctid FROM aioqueue.run_totals WHERE length = period.length AND start < oldest
            ORDER BY start LIMIT $1 FOR UPDATE SKIP LOCKED
        ) AS old))
    RETURNING 1
), backlogs AS (
    DELETE FROM aioqueue.backlogs WHERE ctid = ANY (ARRAY(
        SELECT old.ctid FROM aioqueue.periods_at(now()) AS period, LATERAL (
            SELECT ctid FROM aioqueue.backlogs WHERE length = period.length AND start < oldest
            ORDER BY start LIMIT $1 FOR UPDATE SKIP LOCKED
        ) AS old))
    RETURNING 1
)
SELECT (SELECT count(*) FROM totals) + (SELECT count(*) FROM backlogs)
