-- A row for each of the last $2 periods of length $1, the idle ones too, about the $3 named $4. They are
-- made of the longest stored periods that fit.
SELECT period.start, totals.*, (
    SELECT coalesce((
        SELECT jobs FROM aioqueue.backlogs WHERE (length, start, queue) = (stored.length, period.start, $4)
    ), 0)
    FROM aioqueue.backlogs
    WHERE (length, start, queue) = (stored.length, period.start, '') AND jobs IS NOT NULL AND $3::text <> 'task'
) AS backlog
FROM (
    SELECT max(length) FROM aioqueue.periods_at(now())
    WHERE extract(epoch FROM $1::interval) % extract(epoch FROM length) = 0 OR length = '1 minute'
) AS stored (length),
generate_series($2::integer - 1, 0, -1) AS periods_ago,
LATERAL (SELECT date_bin($1, now() - periods_ago * $1, 'epoch') AS start) AS period,
LATERAL (
    SELECT coalesce(sum(started), 0)::bigint AS started, coalesce(sum(finished), 0)::bigint AS finished,
           coalesce(sum(errored), 0)::bigint AS errored, coalesce(sum(settled), 0)::bigint AS settled,
           coalesce(sum(seconds_waited), 0) AS seconds_waited
    FROM aioqueue.run_totals
    WHERE length = stored.length AND start >= period.start AND start < period.start + $1
      AND kind = $3 AND name = $4::text
) AS totals
ORDER BY period.start
