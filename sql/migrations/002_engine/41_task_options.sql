ALTER TABLE aioqueue.jobs
    -- For how long after it is due it may start. Null once it has.
    ADD expires_after interval,
    -- The aioqueue.stored_job to enqueue if it fails, in place of its task's handler.
    ADD on_failure jsonb,
    -- How often each retry rule has matched, if its task has several.
    ADD errors_by_rule jsonb,
    -- The jobs of a chunked task that have the same one may run together.
    ADD chunk_key text COLLATE "C";

-- Jobs for a dispatcher to end, as cancelled or, when they expire, as discarded.
CREATE TABLE aioqueue.pending_endings (
    job_id bigint NOT NULL,
    due_at timestamptz NOT NULL,
    ending text COLLATE "C" NOT NULL
);
CREATE INDEX ON aioqueue.pending_endings (ending, due_at);
CREATE INDEX ON aioqueue.pending_endings (job_id) WHERE job_id IS NOT NULL;

-- A row exists while jobs are blocked under its chunk key, or one of them is on its way to a worker.
CREATE TABLE aioqueue.chunks (
    key       text COLLATE "C" PRIMARY KEY,
    -- That one. It passes the gates for all, and its worker then claims the others.
    leader_id bigint,
    -- When to look at a key that has no leader again.
    due_at    timestamptz
) WITH (fillfactor = 50);
CREATE INDEX ON aioqueue.chunks (due_at) WHERE due_at IS NOT NULL;
