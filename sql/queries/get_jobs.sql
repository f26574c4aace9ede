-- The columns are named, so that a later version can add others while this code runs.
SELECT job.id, state, task, queue, priority, arguments, attempts, errors, progress, result,
       enqueued_at, scheduled_at, started_at, finished_at, process_id, batch_id
FROM aioqueue.states_of($1::text::bigint[]) AS job
