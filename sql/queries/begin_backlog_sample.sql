-- Returns the time to the one process that is to take this minute's sample.
INSERT INTO aioqueue.backlogs (length, start, sampled_at, queue)
SELECT length, start, now(), '' FROM aioqueue.periods_at(now()) ORDER BY length LIMIT 1
ON CONFLICT DO NOTHING RETURNING sampled_at
