-- The terms in force for each limit and rate. Nothing else stores them.
CREATE TABLE aioqueue.gates (
    name          text COLLATE "C" PRIMARY KEY,
    -- Null until some process declares the gate. Until then each key has one slot.
    size          integer,
    -- A rate's slots come free this long after their job starts. Null for a limit.
    period        interval,
    -- One that has used it. If a worker has this task but not the gate, the gate has been removed.
    task          text COLLATE "C" NOT NULL,
    -- After a change of terms, the key up to which the waiters have been looked at again.
    revisited_key text COLLATE "C",
    -- Whether it has had a larger size, so that a key may still have more holders than slots.
    has_narrowed  boolean NOT NULL DEFAULT false
);
CREATE INDEX ON aioqueue.gates (name) WHERE has_narrowed;

-- The terms that the code of each live worker gives.
CREATE TABLE aioqueue.gate_declarations (
    gate       text COLLATE "C" NOT NULL,
    process_id bigint NOT NULL,
    size       integer NOT NULL,
    period     interval,
    PRIMARY KEY (gate, process_id)
);

INSERT INTO aioqueue.gates (name, size, period, task)
SELECT DISTINCT ON (name) name, least(
           coalesce(semaphore.size, (terms -> 'size')::integer),
           CASE WHEN NOT terms ? 'period' THEN 10000 END),
       make_interval(secs => coalesce(semaphore.period, (terms -> 'period')::double precision)), job.task
FROM (
    SELECT job_id FROM aioqueue.blocked_executions
    UNION ALL SELECT unnest(holders) FROM aioqueue.semaphores
) AS gated,
LATERAL (SELECT id, task, gates FROM aioqueue.jobs WHERE id = gated.job_id LIMIT 1) AS job,
jsonb_array_elements(job.gates) AS terms
CROSS JOIN substring(terms ->> 'key' FROM '^[^/]*/[^/]*') AS name
LEFT JOIN aioqueue.semaphores AS semaphore ON semaphore.key = terms ->> 'key'
ORDER BY name, semaphore.size IS NULL, job.id DESC;

-- A rate that only has cooling slots left names no job, and so no task.
INSERT INTO aioqueue.gates (name, size, period, task)
SELECT substring(key FROM '^[^/]*/[^/]*'), size, make_interval(secs => period), ''
FROM aioqueue.semaphores ON CONFLICT DO NOTHING;

-- Who holds each key. The transaction that deletes a row accounts for its slot.
CREATE TABLE aioqueue.slots (
    job_id bigint NOT NULL,
    -- The one that it waited with.
    rank   integer NOT NULL,
    key    text COLLATE "C" NOT NULL,
    PRIMARY KEY (key, rank, job_id)
);
INSERT INTO aioqueue.slots (job_id, rank, key)
SELECT DISTINCT job.id, job.priority, key
FROM aioqueue.semaphores, unnest(holders) AS holder,
LATERAL (SELECT id, priority FROM aioqueue.jobs WHERE id = holder LIMIT 1) AS job;

-- The starts that one statement counted against a rate: `starts[n]` of them for `keys[n]`. A row
-- whose starts are all 0 is empty, and only has a dispatcher visit its keys when it ends.
ALTER TABLE aioqueue.cooldowns RENAME TO cooldowns_1;
CREATE TABLE aioqueue.cooldowns (
    started_at timestamptz NOT NULL,
    gate       text COLLATE "C" NOT NULL,
    keys       text[] COLLATE "C" NOT NULL,
    starts     integer[] NOT NULL
);
CREATE INDEX ON aioqueue.cooldowns (gate, started_at);
INSERT INTO aioqueue.cooldowns (started_at, gate, keys, starts)
SELECT ends_at - coalesce(period, '0'), name, ARRAY[key], ARRAY[slots]
FROM aioqueue.cooldowns_1 JOIN aioqueue.gates ON name = substring(key FROM '^[^/]*/[^/]*');
DROP TABLE aioqueue.cooldowns_1;

-- A row exists while its key has slots that are taken, or a pause. It is the lock on that count, and is
-- neither locked nor rewritten when a slot only passes from one job to the next, or begins to cool.
ALTER TABLE aioqueue.semaphores
    ADD gate text COLLATE "C",
    -- Those that are held, and those that are cooling.
    ADD taken integer NOT NULL DEFAULT 0,
    ADD paused_until timestamptz;
UPDATE aioqueue.semaphores AS semaphore
SET gate = substring(key FROM '^[^/]*/[^/]*'),
    taken = cooling + (SELECT count(*) FROM aioqueue.slots WHERE key = semaphore.key);
ALTER TABLE aioqueue.semaphores
    ALTER gate SET NOT NULL, DROP size, DROP period, DROP holders, DROP cooling, RESET (toast_tuple_target);
-- In version 1 each key had a size of its own.
UPDATE aioqueue.gates SET has_narrowed = true
WHERE name IN (SELECT gate FROM aioqueue.semaphores WHERE taken > gates.size);
CREATE INDEX ON aioqueue.semaphores (paused_until) WHERE paused_until IS NOT NULL;

-- Keys that have new waiters. Nothing here is unique, so an insert never waits.
DROP TABLE aioqueue.pending_admissions;
CREATE TABLE aioqueue.pending_admissions (
    added_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- That of the most urgent new waiter.
    priority integer NOT NULL,
    gate     text COLLATE "C" NOT NULL,
    task     text COLLATE "C" NOT NULL,
    keys     text[] COLLATE "C" NOT NULL
);
CREATE INDEX ON aioqueue.pending_admissions (priority, added_at);
ALTER TABLE aioqueue.pending_admissions ALTER keys SET STORAGE MAIN;

-- Where each fair key has got to in a line: a queue's ready jobs, or a gate key's waiters, of one
-- priority. Transactions that overlap leave a row each, and the next one merges them.
CREATE TABLE aioqueue.fair_clocks (
    first_turn double precision NOT NULL,
    -- The turns that the row stands for.
    span       double precision NOT NULL,
    next_turn  double precision NOT NULL,
    set_at     timestamptz NOT NULL DEFAULT statement_timestamp(),
    priority   integer NOT NULL,
    is_gate    boolean NOT NULL,
    line       text COLLATE "C" NOT NULL,
    -- Empty for the jobs that have none.
    fair_key   text COLLATE "C" NOT NULL
);
CREATE INDEX ON aioqueue.fair_clocks (line, is_gate, priority, fair_key);
-- The predicate is always true. It keeps the look-up of one key off this index.
CREATE INDEX ON aioqueue.fair_clocks (line, is_gate, priority, next_turn) WHERE next_turn > '-Infinity';
CREATE INDEX ON aioqueue.fair_clocks (set_at);
