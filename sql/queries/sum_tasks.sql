-- The tasks that have run in the last $2 periods of length $1, the busiest first: the one named $3 with
-- its histograms, or else all without.
WITH totals AS (
    SELECT * FROM generate_series(0, $2::integer - 1) AS periods_ago, LATERAL (
        SELECT name, finished, errored,
               CASE name WHEN $3::text THEN jsonb_build_object('run_times', run_times, 'waits', waits) END
                   AS histograms
        FROM aioqueue.run_totals
        WHERE length = $1::interval AND start = date_bin($1, now() - periods_ago * $1, 'epoch')
          AND kind = 'task' AND ($3 IS NULL OR name = $3)
        OFFSET 0
    ) AS total
)
SELECT name, sum(finished)::bigint AS finished, sum(errored)::bigint AS errored,
       jsonb_agg(histograms) FILTER (WHERE histograms IS NOT NULL)::text AS histograms
FROM totals GROUP BY name ORDER BY sum(finished + errored) DESC, name
