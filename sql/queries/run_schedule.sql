-- An extra run, which leaves the schedule's ticks as they are.
SELECT abs((aioqueue.insert_stored_jobs(
    ARRAY[job], ARRAY[jsonb_build_object('schedule', key, 'tick', coalesce($2, now()))]))[1])
FROM aioqueue.recurring_tasks WHERE key = $1
