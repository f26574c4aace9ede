-- The columns are named, so that a later version can add others while this code runs.
SELECT job.id, state, task, queue, priority, arguments, attempts, errors, progress, result,
       enqueued_at, scheduled_at, started_at, finished_at, process_id, batch_id, parent_id, context,
       (SELECT json_agg(step ORDER BY step.started_at, step.name) FROM (
            SELECT name, kind, started_at, saved_at, due_at, signals, keys, signal FROM aioqueue.steps
            WHERE job_id = job.id
        ) AS step) AS steps
FROM aioqueue.states_of($1::text::bigint[]) AS job,
LATERAL (SELECT parent_id, metadata -> 'context' AS context FROM aioqueue.jobs WHERE id = job.id LIMIT 1) AS own
