-- A row for each of the last $2 periods of length $1, the idle ones too.
SELECT start, totals.*
FROM generate_series($2::integer - 1, 0, -1) AS periods_ago,
LATERAL (
    SELECT date_bin($1::interval, now() - periods_ago * $1::interval, 'epoch') AS start
) AS period,
LATERAL (
    SELECT coalesce(sum(started), 0)::bigint AS started,
           coalesce(sum(finished), 0)::bigint AS finished,
           coalesce(sum(errored), 0)::bigint AS errored,
           coalesce(sum(seconds_waited), 0) AS seconds_waited
    FROM aioqueue.activity WHERE minute >= start AND minute < start + $1::interval
) AS totals
ORDER BY start
