ALTER TABLE aioqueue.jobs
    -- For how long after it is due it may start. Null once it has.
    ADD expires_after interval,
    -- The aioqueue.stored_job to enqueue if it fails, in place of its task's handler.
    ADD on_failure jsonb,
    -- The job that was enqueued for its last failure.
    ADD handler_id bigint,
    -- How often each retry rule has matched, if its task has several.
    ADD errors_by_rule jsonb,
    -- Of a chunked task: what the jobs that run together have in common, how many they are, and for
    -- how long this one waits for them.
    ADD chunk_group text,
    ADD chunk_size integer,
    ADD chunk_within interval;

-- Jobs for a dispatcher to end, as cancelled or, when they expire, as discarded.
CREATE TABLE aioqueue.pending_endings (
    job_id bigint NOT NULL,
    due_at timestamptz NOT NULL,
    ending text COLLATE "C" NOT NULL
);
CREATE INDEX ON aioqueue.pending_endings (ending, due_at);
CREATE INDEX ON aioqueue.pending_endings (job_id) WHERE job_id IS NOT NULL;

-- Jobs that may run together are blocked under one chunk key. One at a time, the leader, passes the
-- gates for all, and its worker then claims the others.
CREATE TABLE aioqueue.chunk_leaders (
    job_id bigint NOT NULL UNIQUE,
    key    text COLLATE "C" PRIMARY KEY
);

-- When to see whether a chunk key needs a leader. Nothing here is unique, so an insert never waits.
CREATE TABLE aioqueue.chunk_visits (
    due_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    key    text COLLATE "C" NOT NULL
);
CREATE INDEX ON aioqueue.chunk_visits (due_at);
CREATE INDEX ON aioqueue.chunk_visits (key) WHERE key IS NOT NULL;
