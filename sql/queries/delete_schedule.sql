-- Not one that a live process has in its code. With $2, it waits only that long for a lock.
WITH deleted AS (
    DELETE FROM aioqueue.recurring_tasks
    WHERE key = $1::text AND aioqueue.wait_for_locks($2::text)
      AND NOT EXISTS (SELECT FROM aioqueue.processes WHERE key = ANY (schedules))
    RETURNING key
)
SELECT count(*) FROM deleted
