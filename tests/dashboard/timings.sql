-- A large installation, of as many jobs as the setting timings.jobs says. By the last digit of
-- their ids they are ready (0, 1), scheduled (2, 3), blocked (4), or else failed, running or finished.
SET search_path = aioqueue;

INSERT INTO jobs (id, enqueued_at, priority, task, queue, arguments, bytes, fair_key, errors)
SELECT id, now() - (total - id) * interval '15 ms', id / 10 % 5, 'app.task_' || id / 10 % 40,
       'queue_' || id / 10 % 1000, json_build_object('order_id', id, 'token', 'abc'), 40,
       CASE WHEN id % 10 = 4 THEN 'tenant_' || id / 10 % 5000 END,
       CASE WHEN id % 30 = 9 THEN jsonb_build_array(jsonb_build_object(
           'type', 'Error' || id % 7, 'message', 'order ' || id, 'attempt', 1, 'at', now(),
           'traceback', repeat('File "x.py", line 3, in run ', 30))) END
FROM CAST(current_setting('timings.jobs') AS integer) AS total, generate_series(1, total) AS id;

INSERT INTO ready_executions
SELECT id, id, enqueued_at, '-Infinity', priority, 40, queue, task FROM jobs WHERE id % 10 < 2;
INSERT INTO scheduled_executions
SELECT id, now() + interval '1 day' + id * interval '1 ms', queue, priority FROM jobs WHERE id % 10 IN (2, 3);
INSERT INTO blocked_executions
SELECT id, id / 50000 + 1, priority, priority, 40, 0, false, true, 'limit/one', queue, task
FROM jobs WHERE id % 10 = 4;
INSERT INTO semaphores (key, gate, taken) VALUES ('limit/one', 'limit/one', 1);
INSERT INTO slots VALUES (10, 1, 'limit/one');
INSERT INTO failed_executions
SELECT id, enqueued_at, enqueued_at, task, queue, errors #>> '{0,type}', errors #>> '{0,message}'
FROM jobs WHERE errors IS NOT NULL;
INSERT INTO claimed_executions
SELECT block_of(id), 1 + id / 10 % 16, id, now(), false, ARRAY[id] FROM jobs
WHERE id % 10 = 5 ORDER BY id DESC LIMIT 1600;
INSERT INTO finished_groups
SELECT block_of(id), min(enqueued_at), max(enqueued_at), array_agg(id) FROM jobs
WHERE id % 10 >= 5 AND errors IS NULL AND id NOT IN (SELECT unnest(ids) FROM claimed_executions)
GROUP BY block_of(id), id / 10;

-- Job 5 has 1,000 steps, and is suspended for the last: a fan-out of 100,000. As many run after it.
UPDATE finished_groups SET ids = array_remove(ids, 5) WHERE block = block_of(5);
INSERT INTO steps (job_id, started_at, saved_at, kind, name, value)
SELECT 5, at, CASE WHEN n < 1000 THEN at END, CASE WHEN n < 1000 THEN 'run' ELSE 'children' END, 'step ' || n,
       CASE WHEN n < 1000 THEN json_build_object('n', n, 'token', md5(n::text)) END
FROM generate_series(1, 1000) AS n, LATERAL (SELECT now() - (1000 - n) * interval '1 s' AS at) AS began;
INSERT INTO suspended_executions (job_id, suspended_at, gates_passed, may_drop, queue, steps)
VALUES (5, now(), 0, false, 'queue_0', '{step 1000}');
INSERT INTO children (child_id, parent_id, step, task, ending)
SELECT id, 5, 'step 1000', task, CASE WHEN errors IS NOT NULL THEN 'failed' WHEN id % 10 >= 5 THEN 'finished' END
FROM jobs WHERE id BETWEEN 101 AND 100100;
INSERT INTO dependencies SELECT id, 5 FROM jobs WHERE id BETWEEN 100101 AND 200100;

INSERT INTO processes (
    prune_after, stall_timeout, pid, concurrency, hostname, instance, roles, queues, schedules, tasks,
    schema_version)
SELECT '8 s', '5 min', n, 100, 'host', n, '{worker,dispatcher,scheduler}', '{*}', '{}', '{}',
       (SELECT max(version) FROM migrations)
FROM generate_series(1, 16) AS n;
INSERT INTO recurring_tasks (key, timing, job, next_run_at)
SELECT 'digest:' || n, '{"schedule": "0 3 * * *", "timezone": "UTC", "missed": "latest"}',
       '{"task": "app.task_1", "queue": "default", "priority": 0, "arguments": "{}"}',
       now() + interval '1 day'
FROM generate_series(1, 10000) AS n;
INSERT INTO batches (total, succeeded, callbacks) SELECT 100, 50, '{}' FROM generate_series(1, 100000);
INSERT INTO run_totals
SELECT length, start - ago * length, 100, 100, 1, 101, 3, kind, name, histogram, histogram
FROM periods_at(now()), generate_series(60, 0, -1) AS ago, (
    SELECT 'all', '', '{}'::jsonb
    UNION ALL SELECT 'queue', 'queue_' || n, '{}' FROM generate_series(0, 999) AS n
    UNION ALL SELECT 'task', 'app.task_' || n, (SELECT jsonb_object_agg(b, 2) FROM generate_series(30, 80) AS b)
    FROM generate_series(0, 39) AS n
) AS subject (kind, name, histogram);
INSERT INTO backlogs SELECT length, start, start, 1600, name FROM run_totals WHERE kind <> 'task';
