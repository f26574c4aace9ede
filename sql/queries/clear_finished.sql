-- Skips locked rows.
SELECT aioqueue.clear_finished(make_interval(secs => $1), $2)
