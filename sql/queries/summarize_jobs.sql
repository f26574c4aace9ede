-- Large arguments are left out, if possible without being unpacked.
SELECT job.id, state, task, queue,
       CASE WHEN pg_column_size(arguments) > 2000 THEN NULL
            WHEN octet_length(arguments::text) <= 2000 THEN arguments::text END AS arguments,
       attempts, (error ->> 'type') || ': ' || (error ->> 'message') AS last_error,
       (SELECT coalesce(sum(attempts), 0) FROM aioqueue.manual_actions
        WHERE job_id = job.id AND action = 'retry' AND at >= enqueued_at) AS earlier_attempts,
       enqueued_at, scheduled_at, started_at, finished_at, process_id
FROM aioqueue.states_of($1::text::bigint[]) WITH ORDINALITY AS job, LATERAL (SELECT errors -> -1) AS last (error)
ORDER BY ordinality
