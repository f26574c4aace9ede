-- Deletes a static schedule that no live process declares, if this process's code is newer and
-- has the task; one of another app is left for a week. Returns this process's schedules that
-- have no live declarer. Skips locked rows.
WITH me AS (
    SELECT * FROM aioqueue.processes WHERE id = $1
), removed AS (
    DELETE FROM aioqueue.recurring_tasks WHERE key = ANY (ARRAY(
        SELECT key FROM aioqueue.recurring_tasks
        WHERE declared_by IS NOT NULL
          AND (declared_at < (SELECT started_at FROM me) AND job ->> 'task' = ANY ($2)
               OR next_run_at < now() - interval '7 days')
          AND key NOT IN (SELECT unnest(schedules) FROM aioqueue.processes)
        FOR UPDATE SKIP LOCKED))
)
SELECT unnest(schedules) COLLATE "C" FROM me
EXCEPT
SELECT key FROM aioqueue.recurring_tasks
WHERE declared_by = ANY (ARRAY(SELECT id FROM aioqueue.processes))
