-- The records that the library and the functions send each other. They travel as JSON objects with
-- these names, and a field that is left out is null.

CREATE TYPE aioqueue.job_options AS (
    delay double precision, due_at timestamptz,
    gate text, gate_key text, next_gate text, next_gate_key text, is_ordered boolean, may_drop boolean,
    unique_key text, until_end boolean, replaces boolean,
    fair_key text, fair_weight double precision,
    metadata jsonb, expires_after double precision, on_failure jsonb,
    chunk_group text, chunk_size integer, chunk_within double precision,
    parent_id bigint, parent_step text, reserved_id bigint,
    -- Each with the caller's transaction that enqueued it, if any.
    prerequisites bigint[], prerequisite_transactions bigint[]
);

-- A job that is kept to be enqueued later: a schedule's, a batch's callback, or a failure handler.
CREATE TYPE aioqueue.stored_job AS (
    task text, queue text, priority integer, arguments text, options aioqueue.job_options
);

-- What became of a claimed job, if it is anything but a plain success.
CREATE TYPE aioqueue.outcome AS (
    job_id bigint, claim bigint,
    -- finished, failed, discarded, cancelled, waiting: to run again after `delay` seconds, or
    -- suspended: until one of `awaited_steps` is over.
    state text, delay double precision, awaited_steps text[],
    -- Whether its task was called.
    has_started boolean,
    -- What it raised, which uses an attempt: {type, message, traceback}.
    error jsonb,
    -- Whether the error is the death of its process.
    has_crashed boolean,
    -- Such an error that is left for a worker with the task's rules to judge: {type, message}.
    unjudged_crash jsonb,
    -- Why the result of a finished job is missing.
    result_error text,
    -- The gates that the worker's code gives it, if it held others.
    new_gates aioqueue.job_options,
    -- The seconds for which no job of its rate's key may start.
    rate_pause double precision,
    -- For a retry: the errors that each rule has counted, and where the job moves to.
    errors_by_rule jsonb, queue text, priority integer,
    -- The stored_job of its task's failure handler.
    on_failure jsonb
);

-- What a worker needs to know of claimed jobs that are out of the ordinary in the same way.
CREATE TYPE aioqueue.job_details AS (
    job_ids bigint[], next_gate_key text, batch_id bigint, metadata jsonb, unjudged_crash jsonb, crashes integer,
    step_count integer, parent_id bigint, errors_by_rule jsonb, chunk_group text, expires_in double precision,
    awaited_steps text[]
);

-- A claimed job that must go back for this long without being started.
CREATE TYPE aioqueue.postponement AS (job_id bigint, seconds double precision);

-- A scan, counted from 1, has nothing for the worker at this priority up to this id.
CREATE TYPE aioqueue.mark AS (scan integer, priority integer, job_id bigint);

CREATE TYPE aioqueue.claim AS (
    -- Parallel arrays, with an element for each job.
    ids bigint[], tasks text[], queues text[], arguments text[], attempts integer[],
    seconds_waited double precision[], gate_keys text[],
    -- Lists of job_details and of postponements.
    details json, postponements json,
    -- Whether it stopped short of jobs that another claim could take at once.
    has_more boolean,
    -- For the worker's cursor: what the search cost, and a list of marks.
    search_seconds double precision, marks json
);

CREATE TYPE aioqueue.gate_terms AS (name text, task text, size integer, period double precision);

-- A sleep, a wait or a wait for children that a running job has come to.
CREATE TYPE aioqueue.awaited_step AS (
    job_id bigint, claim bigint, name text, kind text, delay double precision, due_at timestamptz,
    signals text[], keys text[]
);

-- What a run needs of a step. A value that `is_large` is left out, to be read on its own.
CREATE TYPE aioqueue.step_answer AS (
    job_id bigint, name text, kind text, is_saved boolean, signal text, value text, is_large boolean
);
