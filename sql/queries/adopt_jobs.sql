-- Skips locked rows.
SELECT aioqueue.adopt_jobs($1, $2, $3)
