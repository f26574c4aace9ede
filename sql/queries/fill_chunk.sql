-- The columns are those of exchange_jobs.
SELECT NULL AS cancelled, NULL AS was_awaited, to_json(ids), tasks, queues, arguments, to_json(attempts),
       to_json(seconds_waited), gate_keys, details, postponements, has_more, search_seconds, marks
FROM aioqueue.fill_chunk($1, $2, $3, $4, $5, $6)
