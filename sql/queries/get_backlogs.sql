-- The latest sample that is old enough to show a trend up to $1, if it is recent.
SELECT sample.sampled_at, (
    SELECT jsonb_object_agg(queue, jobs) FROM aioqueue.backlogs WHERE (length, start) = (sample.length, sample.start)
)::text
FROM aioqueue.backlogs AS sample
WHERE length = '1 minute' AND start > $1::timestamptz - interval '5 minutes' AND queue = '' AND jobs IS NOT NULL
  AND sampled_at <= $1 - interval '15 seconds'
ORDER BY start DESC LIMIT 1
