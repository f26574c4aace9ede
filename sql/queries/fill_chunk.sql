-- The columns are those of exchange_jobs.
SELECT NULL AS cancelled, NULL AS was_awaited, ids, tasks, queues, arguments, attempts, seconds_waited, gate_keys,
       details, postponements, has_more, search_seconds, marks
FROM aioqueue.fill_chunk($1, $2, $3, $4, $5, $6)
