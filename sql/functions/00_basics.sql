-- The tables swing between empty and millions of rows faster than their statistics follow, and a
-- plan made for an empty table would be kept. So each function that is called from outside pins the
-- planner to index scans, for itself and for what it calls. Unlike a session's setting, that is safe
-- through a pooler and inside a caller's transaction. For the same reason, a list is joined to a
-- table by a LATERAL subquery with a LIMIT or an OFFSET, which the planner cannot turn around, and
-- the first of an order is read with LIMIT 1, since min() may be planned to read them all.
--
-- Locks are taken in one order: execution rows, claimed jobs' slots, semaphores by key, waiting jobs' slots,
-- batches by id. So a transaction passes all its jobs to one call of release_jobs. Callers' transactions take
-- none of these locks.

-- No row of jobs that share one crosses a block.
CREATE OR REPLACE FUNCTION aioqueue.block_of(job_id bigint) RETURNS bigint LANGUAGE sql IMMUTABLE
AS $$ SELECT job_id / 64 $$;

CREATE OR REPLACE FUNCTION aioqueue.block_end(job_id bigint) RETURNS bigint LANGUAGE sql IMMUTABLE
AS $$ SELECT job_id | 63 $$;

-- A list that was sent as one text.
CREATE OR REPLACE FUNCTION aioqueue.split(joined text) RETURNS text[] LANGUAGE sql IMMUTABLE
AS $$ SELECT string_to_array(joined, repeat(chr(31), 8)) $$;

CREATE OR REPLACE FUNCTION aioqueue.due_time(options aioqueue.job_options)
RETURNS timestamptz LANGUAGE sql STABLE
AS $$ SELECT coalesce(options.due_at, statement_timestamp() + make_interval(secs => options.delay)) $$;

-- The key of an advisory lock on something of this schema.
CREATE OR REPLACE FUNCTION aioqueue.lock_id(subject text, id bigint DEFAULT 0) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended('aioqueue.' || subject, id) $$;

CREATE OR REPLACE FUNCTION aioqueue.expiry(enqueued_at timestamptz, scheduled_at timestamptz, expires_after interval)
RETURNS timestamptz LANGUAGE sql STABLE AS $$ SELECT greatest(enqueued_at, scheduled_at) + expires_after $$;
