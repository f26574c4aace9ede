-- A job's state is the table that its id is in. Ready, claimed and finished jobs share rows, which
-- never cross a block of 64 ids, so that one job is found by a short scan.

-- Indexes whose predicate is always true are only for the queries that name their first column. A plan
-- made for an empty table could otherwise read all of one to find a job by its id. They must compare
-- the column with something: from PostgreSQL 17, the planner drops a bare IS NOT NULL that is always true.

DROP INDEX aioqueue.scheduled_executions_scheduled_at_job_id_idx;
ALTER TABLE aioqueue.scheduled_executions
    ADD priority integer,
    -- The gates at which it keeps its slot meanwhile.
    ADD gates_passed integer NOT NULL DEFAULT 0,
    -- Whether it is discarded if its limit has no free slot for it.
    ADD may_drop boolean NOT NULL DEFAULT false;
UPDATE aioqueue.scheduled_executions
SET (priority, may_drop) = (
        SELECT priority, coalesce(gates -> 0 ? 'discard', false) FROM aioqueue.jobs WHERE id = job_id),
    scheduled_at = CASE WHEN awaited_task IS NULL THEN scheduled_at ELSE now() END;
ALTER TABLE aioqueue.scheduled_executions ALTER priority SET NOT NULL, DROP awaited_task;
CREATE INDEX ON aioqueue.scheduled_executions (scheduled_at, job_id) WHERE scheduled_at IS NOT NULL;
CREATE INDEX ON aioqueue.scheduled_executions (queue, priority, scheduled_at);

-- Nobody waits for these rows: one that is locked is being let in or withdrawn.
ALTER TABLE aioqueue.blocked_executions RENAME TO blocked_1;
CREATE TABLE aioqueue.blocked_executions (
    job_id         bigint NOT NULL,
    -- Waiters are admitted by rank, turn and id. The rank is the priority, unless the key is ordered.
    turn           double precision NOT NULL,
    rank           integer NOT NULL,
    priority       integer NOT NULL,
    bytes          integer NOT NULL,
    -- -1 while it waits for its chunk.
    gates_passed   integer NOT NULL,
    may_drop       boolean NOT NULL,
    -- Whether nothing but this key stands between it and a place among the ready jobs.
    is_last_hurdle boolean NOT NULL,
    key            text COLLATE "C" NOT NULL,
    queue          text COLLATE "C" NOT NULL,
    task           text COLLATE "C" NOT NULL,
    -- An ordered job gets in line at once, and waits for this time when it holds the key. A chunk
    -- starts at this time however small it is.
    due_at         timestamptz
);
INSERT INTO aioqueue.blocked_executions
SELECT job_id, 0, priority, priority, job.bytes, (slots IS NOT NULL)::integer, droppable,
       gates -> 1 IS NULL, key, queue, job.task
FROM aioqueue.blocked_1, LATERAL (SELECT bytes, task FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job;
DROP TABLE aioqueue.blocked_1;
ALTER TABLE aioqueue.blocked_executions ADD PRIMARY KEY (job_id);
CREATE INDEX ON aioqueue.blocked_executions (key, rank, turn, job_id) WHERE key IS NOT NULL;
CREATE INDEX ON aioqueue.blocked_executions (key) WHERE may_drop;

INSERT INTO aioqueue.pending_admissions (priority, gate, task, keys)
SELECT min(priority), substring(key FROM '^[^/]*/[^/]*'), min(task), ARRAY[key]
FROM aioqueue.blocked_executions GROUP BY key;

-- A row is a run: the consecutive ids from `first_id` to `last_id`. Runs cannot overlap, so their
-- order is that of their jobs. A claim shortens a run from the front, which changes no index.
ALTER TABLE aioqueue.ready_executions RENAME TO ready_1;
CREATE TABLE aioqueue.ready_executions (
    first_id bigint NOT NULL,
    last_id  bigint NOT NULL,
    ready_at timestamptz NOT NULL,
    -- Its place among the fair keys of its queue and priority, or -Infinity if it has been given none.
    turn     double precision NOT NULL,
    priority integer NOT NULL,
    -- The size of the largest of its jobs' arguments.
    bytes    integer NOT NULL,
    queue    text COLLATE "C" NOT NULL,
    task     text COLLATE "C" NOT NULL
) WITH (fillfactor = 90);
INSERT INTO aioqueue.ready_executions
SELECT job_id, job_id, ready_at, '-Infinity', priority, job.bytes, queue, job.task
FROM aioqueue.ready_1, LATERAL (SELECT bytes, task FROM aioqueue.jobs WHERE id = job_id LIMIT 1) AS job;
DROP TABLE aioqueue.ready_1;
ALTER TABLE aioqueue.ready_executions ADD PRIMARY KEY (queue, priority, turn, last_id);
-- The order across queues. The predicate is always true; it keeps a scan of one queue, which does
-- not state it, off this index whatever the statistics say.
CREATE INDEX ready_executions_across_queues ON aioqueue.ready_executions (priority, last_id)
    WHERE last_id > 0;

-- A row holds the jobs of one block that one claim took and has not settled yet.
ALTER TABLE aioqueue.claimed_executions RENAME TO claimed_1;
CREATE TABLE aioqueue.claimed_executions (
    block      bigint NOT NULL,
    process_id bigint NOT NULL,
    -- The process's serial number for the exchange that claimed the jobs.
    claim      bigint NOT NULL,
    claimed_at timestamptz NOT NULL,
    -- Whether any of them has a gate, a unique key, a batch, a tick, a parent or a chunk. Others skip all that.
    linked     boolean NOT NULL,
    ids        bigint[] NOT NULL,
    -- Those that someone has asked to cancel.
    cancelling bigint[]
) WITH (fillfactor = 70);
INSERT INTO aioqueue.claimed_executions
SELECT job_id / 64, process_id, claim, min(claimed_at), true, array_agg(job_id),
       array_agg(job_id) FILTER (WHERE cancelling)
FROM aioqueue.claimed_1 GROUP BY 1, 2, 3;
DROP TABLE aioqueue.claimed_1;
ALTER TABLE aioqueue.claimed_executions ADD PRIMARY KEY (block, process_id, claim);
CREATE INDEX ON aioqueue.claimed_executions (process_id) WHERE cancelling IS NOT NULL;

-- Jobs of one block and claim that succeeded together and returned nothing. Every other job that is
-- over has a row of its own in finished_executions. An id may outlive a job that was deleted by hand.
CREATE TABLE aioqueue.finished_groups (
    block       bigint NOT NULL,
    started_at  timestamptz NOT NULL,
    finished_at timestamptz NOT NULL,
    ids         bigint[] NOT NULL
);
CREATE INDEX ON aioqueue.finished_groups (block);
CREATE INDEX ON aioqueue.finished_groups (finished_at);

ALTER TABLE aioqueue.jobs DROP gates;
