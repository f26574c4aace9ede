-- Not those of an earlier job with this id, as after TRUNCATE ... RESTART IDENTITY.
SELECT action, actor, via, at, detail FROM aioqueue.manual_actions
WHERE job_id = $1 AND at >= (SELECT enqueued_at FROM aioqueue.jobs WHERE id = $1)
ORDER BY serial DESC LIMIT $2
