SELECT expires_after, aioqueue.expiry(enqueued_at, scheduled_at, expires_after) AS expires_at,
       on_failure ->> 'task' AS on_failure
FROM aioqueue.jobs WHERE id = $1
