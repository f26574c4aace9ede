-- Stores the sample $2, {queue: jobs}, for each period that $1 is in and that has none yet.
WITH unsampled AS (
    INSERT INTO aioqueue.backlogs AS total
    SELECT length, start, $1, ($2::text::jsonb -> '')::bigint, '' FROM aioqueue.periods_at($1) ORDER BY length
    ON CONFLICT (length, start, queue) DO UPDATE SET jobs = excluded.jobs WHERE total.jobs IS NULL
    RETURNING length, start
)
INSERT INTO aioqueue.backlogs
SELECT length, start, $1, value::bigint, key FROM unsampled, jsonb_each($2::text::jsonb) WHERE key <> ''
ON CONFLICT DO NOTHING
