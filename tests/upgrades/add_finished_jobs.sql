-- Adds $1 finished jobs to version 1, spread over the last day. Every tenth has a result.
WITH job AS (
    INSERT INTO aioqueue.jobs (enqueued_at, priority, task, queue, arguments)
    SELECT now() - interval '1 day' * (1 - n / $1::integer::float), 0, 'plain', 'default',
           json_build_object('label', n::text)
    FROM generate_series(1, $1) AS n
    RETURNING id, enqueued_at
)
INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state, result)
SELECT id, enqueued_at, enqueued_at + interval '1 ms', 'finished', CASE WHEN id % 10 = 0 THEN to_json(id) END
FROM job
