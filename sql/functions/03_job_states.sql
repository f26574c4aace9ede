-- Every job with its state. Filter by id or by state: both use indexes.
CREATE OR REPLACE VIEW aioqueue.job_states AS
SELECT job.id, execution.state, job.task, job.queue, job.priority, job.arguments,
       job.attempts_used + (execution.state IN ('claimed', 'finished'))::integer AS attempts,
       job.errors, job.progress, execution.result, job.enqueued_at,
       coalesce(execution.scheduled_at, job.scheduled_at) AS scheduled_at,
       execution.started_at, execution.finished_at, execution.process_id, job.batch_id
FROM aioqueue.jobs AS job
JOIN (
    SELECT job_id, 'scheduled' AS state, scheduled_at, NULL::timestamptz AS started_at,
           NULL::timestamptz AS finished_at, NULL::bigint AS process_id, NULL::json AS result
    FROM aioqueue.scheduled_executions
    UNION ALL
    SELECT job_id, 'blocked', NULL, NULL, NULL, NULL, NULL FROM aioqueue.blocked_executions
    UNION ALL
    SELECT job_id, 'claimed', NULL, claimed_at, NULL, process_id, NULL
    FROM aioqueue.claimed_executions
    UNION ALL
    SELECT job_id, 'failed', NULL, started_at, failed_at, NULL, NULL
    FROM aioqueue.failed_executions
    UNION ALL
    SELECT job_id, state, NULL, started_at, finished_at, NULL, result
    FROM aioqueue.finished_executions
) AS execution ON execution.job_id = job.id
UNION ALL
-- Apart, because a ready row is found by its queue and priority as well as its id.
SELECT job.id, 'ready', job.task, job.queue, job.priority, job.arguments, job.attempts_used,
       job.errors, job.progress, NULL, job.enqueued_at, job.scheduled_at, NULL, NULL, NULL,
       job.batch_id
FROM aioqueue.jobs AS job
JOIN aioqueue.ready_executions AS ready
  ON (ready.queue, ready.priority, ready.job_id) = (job.queue, job.priority, job.id);
