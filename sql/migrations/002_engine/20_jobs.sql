-- None of this rewrites the table, or visits a finished job.
ALTER TABLE aioqueue.jobs
    -- The size of the arguments, known without unpacking them.
    ADD bytes integer NOT NULL DEFAULT 0,
    -- The limit or rate to pass first, and the one to pass after it, each with the job's key.
    ADD gate text COLLATE "C",
    ADD gate_key text COLLATE "C",
    ADD next_gate text COLLATE "C",
    ADD next_gate_key text COLLATE "C",
    -- Whether the first gate is an ordered limit.
    ADD is_ordered boolean,
    ADD fair_key text COLLATE "C",
    ADD fair_weight double precision,
    -- How many processes in a row have died while they ran it.
    ADD crashes integer,
    DROP unknown_since;

SET LOCAL enable_seqscan = off;
UPDATE aioqueue.jobs
SET bytes = octet_length(arguments::text),
    gate = substring(gates -> 0 ->> 'key' FROM '^[^/]*/[^/]*'), gate_key = gates -> 0 ->> 'key',
    next_gate = substring(gates -> 1 ->> 'key' FROM '^[^/]*/[^/]*'), next_gate_key = gates -> 1 ->> 'key'
WHERE id = ANY (ARRAY(
        SELECT job_id FROM aioqueue.scheduled_executions
        UNION ALL SELECT job_id FROM aioqueue.blocked_executions
        UNION ALL SELECT job_id FROM aioqueue.ready_executions
        UNION ALL SELECT job_id FROM aioqueue.claimed_executions
        UNION ALL SELECT job_id FROM aioqueue.failed_executions))
  AND (gates IS NOT NULL OR pg_column_size(arguments) > 1000 OR pg_column_compression(arguments) IS NOT NULL);
RESET enable_seqscan;

-- What jobs that were deleted by hand still hold, until a dispatcher has freed it.
CREATE TABLE aioqueue.deleted_jobs (
    id            bigint PRIMARY KEY,
    priority      integer NOT NULL,
    is_ordered    boolean,
    gate          text COLLATE "C",
    gate_key      text COLLATE "C",
    next_gate     text COLLATE "C",
    next_gate_key text COLLATE "C",
    unique_key    text COLLATE "C",
    batch_id      bigint
);

-- What recent inserts answered, so that one can be repeated after a lost connection.
DROP TABLE aioqueue.enqueue_receipts;
CREATE TABLE aioqueue.enqueue_receipts (
    created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    first_id   bigint,
    batch_id   bigint,
    token      text COLLATE "C" PRIMARY KEY,
    -- Null if they simply count up from `first_id`.
    ids        bigint[],
    -- The positions, from 1, of the calls that were answered with an existing unique job.
    duplicates integer[]
);
ALTER TABLE aioqueue.enqueue_receipts ALTER ids SET STORAGE EXTERNAL;

-- Whether its last member has ended while an open transaction may yet add more.
ALTER TABLE aioqueue.batches ADD is_closing boolean NOT NULL DEFAULT false;
CREATE INDEX ON aioqueue.batches (id) WHERE is_closing;

-- Those that its app names with `jobs.remote`.
ALTER TABLE aioqueue.processes ADD remote_tasks text[] NOT NULL DEFAULT '{}';

-- Tasks that have ready jobs, and that no live process knows.
CREATE TABLE aioqueue.unknown_tasks (
    task  text COLLATE "C" PRIMARY KEY,
    since timestamptz NOT NULL DEFAULT now()
);

-- Each process's `keep_finished`, which protects the jobs that ended before the process did.
CREATE TABLE aioqueue.retentions (
    process_id bigint PRIMARY KEY,
    -- Null for ever.
    keep       interval,
    ended_at   timestamptz
);
