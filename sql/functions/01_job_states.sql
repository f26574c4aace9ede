-- Every job with its state. Filter by id or by state: both use indexes. That is why a shared row is
-- joined to its jobs both ways, by its members and by their block.
CREATE OR REPLACE VIEW aioqueue.job_states AS
SELECT job.id, execution.state, job.task, job.queue, job.priority, job.arguments,
       job.attempts_used + (execution.state = 'finished')::integer AS attempts,
       job.errors, job.progress, execution.result, job.enqueued_at,
       coalesce(execution.scheduled_at, job.scheduled_at) AS scheduled_at,
       execution.started_at, execution.finished_at, NULL::bigint AS process_id, job.batch_id
FROM aioqueue.jobs AS job
JOIN (
    SELECT job_id, 'scheduled' AS state, scheduled_at, NULL::timestamptz AS started_at,
           NULL::timestamptz AS finished_at, NULL::json AS result
    FROM aioqueue.scheduled_executions
    UNION ALL
    SELECT job_id, 'blocked', NULL, NULL, NULL, NULL FROM aioqueue.blocked_executions
    UNION ALL
    SELECT job_id, 'suspended', NULL, NULL, NULL, NULL FROM aioqueue.suspended_executions
    UNION ALL
    SELECT job_id, 'failed', NULL, started_at, failed_at, NULL FROM aioqueue.failed_executions
    UNION ALL
    SELECT job_id, state, NULL, started_at, finished_at, result FROM aioqueue.finished_executions
) AS execution ON execution.job_id = job.id
UNION ALL
SELECT job.id, 'ready', job.task, job.queue, job.priority, job.arguments, job.attempts_used,
       job.errors, job.progress, NULL, job.enqueued_at, job.scheduled_at, NULL, NULL, NULL, job.batch_id
FROM aioqueue.ready_executions AS run, unnest(ARRAY(SELECT generate_series(first_id, last_id))) AS member,
     aioqueue.jobs AS job
WHERE job.id = member AND run.priority = job.priority AND run.last_id > 0
  AND run.last_id BETWEEN job.id AND aioqueue.block_end(job.id)
UNION ALL
SELECT job.id, 'claimed', job.task, job.queue, job.priority, job.arguments, job.attempts_used + 1,
       job.errors, job.progress, NULL, job.enqueued_at, job.scheduled_at, claimed.claimed_at, NULL,
       claimed.process_id, job.batch_id
FROM aioqueue.claimed_executions AS claimed, unnest(claimed.ids) AS member, aioqueue.jobs AS job
WHERE job.id = member AND claimed.block = aioqueue.block_of(job.id)
UNION ALL
SELECT job.id, 'finished', job.task, job.queue, job.priority, job.arguments, job.attempts_used + 1,
       job.errors, job.progress, NULL, job.enqueued_at, job.scheduled_at, finished.started_at,
       finished.finished_at, NULL, job.batch_id
FROM aioqueue.finished_groups AS finished, unnest(finished.ids) AS member, aioqueue.jobs AS job
WHERE job.id = member AND finished.block = aioqueue.block_of(job.id);
