-- Why JSON that comes from SQL cannot be stored, if it cannot.
CREATE OR REPLACE FUNCTION aioqueue.json_problem(what text, payload text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE
        WHEN octet_length(payload) > 4194304 THEN what || ' must be at most 4 MiB'
        WHEN payload::jsonb @? 'strict $.**{66}' THEN what || ' must nest at most 64 deep'
        WHEN payload::jsonb @? 'strict $.** ? (@.type() == "number" && @.abs() > 1e4000)'
            THEN 'a number must have at most 4,000 digits'
    END;
END $$;

-- For triggers and other languages. Returns the job's id, or that of the job that it duplicates.
-- The worker that claims the job applies its task's limits, retries and argument checks.
CREATE OR REPLACE FUNCTION aioqueue.enqueue(
    task text,
    arguments anycompatible DEFAULT '{}'::text,
    queue text DEFAULT 'default',
    priority integer DEFAULT 0,
    scheduled_at timestamptz DEFAULT NULL,
    unique_key text DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    payload constant text := arguments::text;
    problem constant text := CASE
        WHEN coalesce(length(btrim(task)), 0) NOT BETWEEN 1 AND 200
            THEN 'task must be a name of 1 to 200 characters'
        WHEN coalesce(length(btrim(queue)), 0) NOT BETWEEN 1 AND 200 OR queue ~ '[*,[:cntrl:]]'
            THEN 'queue must be a name of 1 to 200 characters, without "*" or ","'
        WHEN priority IS NULL THEN 'priority must not be null'
        WHEN scheduled_at NOT BETWEEN '0002-01-01' AND '9999-01-01'
            THEN 'scheduled_at must be a finite time before the year 9999'
        WHEN length(unique_key) > 200 THEN 'unique_key must be at most 200 characters'
        WHEN (payload ~ '^\s*\{') IS NOT TRUE THEN 'arguments must be a JSON object of values by name'
        ELSE aioqueue.json_problem('arguments', payload)
    END;
    option aioqueue.job_options;
    options aioqueue.job_options[];
BEGIN
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'cannot enqueue: ' || problem;
    END IF;
    IF scheduled_at IS NOT NULL OR unique_key IS NOT NULL THEN
        option.due_at := scheduled_at;
        option.unique_key := replace(replace(btrim(task), '%', '%25'), '/', '%2F') || '/' || unique_key;
        options := ARRAY[option];
    END IF;
    RETURN (aioqueue.insert_jobs(
        ARRAY[btrim(task)], ARRAY[btrim(queue)], ARRAY[priority], ARRAY[payload], options)).ids[1];
END $$;
