-- Skips locked rows.
SELECT cleared, has_more FROM aioqueue.clear_finished(make_interval(secs => $1), $2, $3, $4)
