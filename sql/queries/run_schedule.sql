-- Locks the job's unique key, if it has one.
SELECT aioqueue.run_schedule($1, coalesce($2, now()))
