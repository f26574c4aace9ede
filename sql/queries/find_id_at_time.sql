-- Bisects the ids, which rise with time, in place of an index on enqueued_at.
WITH RECURSIVE span (low, high) AS (
    SELECT coalesce(min(id), 1), coalesce(max(id), 0) + 1 FROM aioqueue.jobs
    UNION ALL
    SELECT CASE WHEN is_late THEN low ELSE middle + 1 END, CASE WHEN is_late THEN middle ELSE high END
    FROM span, LATERAL (SELECT low + (high - low) / 2 AS middle) AS halved, LATERAL (
        SELECT enqueued_at >= $1::timestamptz + $2::interval AS is_late
        FROM aioqueue.jobs WHERE id >= middle ORDER BY id LIMIT 1
    ) AS probe
    WHERE low < high
)
SELECT max(low) FROM span
