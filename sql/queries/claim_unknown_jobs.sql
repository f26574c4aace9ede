-- Skips locked rows.
SELECT after_priority, after_id, tasks, has_claimed
FROM aioqueue.claim_unknown_jobs($1, $2, $3, $4, make_interval(secs => $5), $6, $7, $8)
