-- Schedules and batch callbacks keep their jobs as aioqueue.stored_job, by name. Version 1 kept
-- [task, queue, priority, arguments, options].
CREATE FUNCTION aioqueue.upgrade_stored_job(job jsonb) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object(
        'task', job -> 0, 'queue', job -> 1, 'priority', job -> 2, 'arguments', job -> 3,
        'options', jsonb_strip_nulls(jsonb_build_object(
            'delay', options -> 'delay', 'due_at', options -> 'at',
            'gate', substring(options #>> '{gates,0,key}' FROM '^[^/]*/[^/]*'),
            'gate_key', options #> '{gates,0,key}',
            'next_gate', substring(options #>> '{gates,1,key}' FROM '^[^/]*/[^/]*'),
            'next_gate_key', options #> '{gates,1,key}',
            'may_drop', options #> '{gates,0,discard}',
            'unique_key', options #> '{unique,key}',
            'until_end', options #>> '{unique,during}' = 'unfinished',
            'replaces', options #> '{unique,replace}')))
    FROM CAST(job ->> 4 AS jsonb) AS options
$$;

UPDATE aioqueue.recurring_tasks SET job = aioqueue.upgrade_stored_job(job);
UPDATE aioqueue.batches
SET callbacks = (SELECT jsonb_object_agg(key, aioqueue.upgrade_stored_job(value)) FROM jsonb_each(callbacks))
WHERE finished_at IS NULL AND callbacks <> '{}';

DROP FUNCTION aioqueue.upgrade_stored_job;
