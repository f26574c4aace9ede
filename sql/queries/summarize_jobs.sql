-- Large arguments are left out, if possible without being unpacked.
SELECT job.id, state, task, queue,
       CASE WHEN pg_column_size(arguments) > 2000 THEN NULL
            WHEN octet_length(arguments::text) <= 2000 THEN arguments::text END AS arguments,
       attempts, (error ->> 'type') || ': ' || (error ->> 'message') AS last_error,
       (SELECT coalesce(sum(attempts), 0) FROM aioqueue.manual_actions
        WHERE job_id = job.id AND action = 'retry' AND at >= enqueued_at) AS earlier_attempts,
       enqueued_at, scheduled_at, started_at, finished_at, process_id,
       CASE WHEN error IS NOT NULL THEN json_build_array(
           (SELECT metadata -> 'context' FROM aioqueue.jobs WHERE id = job.id),
           (SELECT json_agg(json_build_object(name, value, coalesce(signal, name), value)) FROM (
                SELECT name, signal, value FROM aioqueue.steps WHERE job_id = job.id ORDER BY name LIMIT 20
            ) AS step WHERE pg_column_size(value) <= 1000 AND pg_column_compression(value) IS NULL)
       )::text END AS other_values
FROM aioqueue.states_of($1::text::bigint[]) WITH ORDINALITY AS job, LATERAL (SELECT errors -> -1) AS last (error)
ORDER BY ordinality
