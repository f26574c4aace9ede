-- The records that the functions pass among themselves.

-- A job on its way to its next waiting state.
CREATE TYPE aioqueue.placement AS (
    job_id bigint, due_at timestamptz, gates_passed integer, may_drop boolean
);

-- A job on its way into a line: a gate key's waiters or, with no such key, its queue's ready jobs.
CREATE TYPE aioqueue.entrant AS (
    job_id bigint, turn double precision, priority integer, bytes integer,
    queue text COLLATE "C", task text COLLATE "C", gate text COLLATE "C", gate_key text COLLATE "C",
    rank integer, gates_passed integer, may_drop boolean, is_last_hurdle boolean, due_at timestamptz,
    fair_key text COLLATE "C", fair_weight double precision
);

-- A job that lets go of what it holds. `ending` is its final state, or null if it will run again. For a
-- running job that only gives up its rate's slot, `ending` is 'started'.
CREATE TYPE aioqueue.leaver AS (
    job_id bigint, priority integer, is_ordered boolean,
    gate text COLLATE "C", gate_key text COLLATE "C",
    next_gate text COLLATE "C", next_gate_key text COLLATE "C",
    unique_key text COLLATE "C", batch_id bigint,
    ending text, has_started boolean, rate_pause double precision, is_chunked boolean
);

-- What has happened to the slots of one key.
CREATE TYPE aioqueue.slot_change AS (
    gate text COLLATE "C", key text COLLATE "C",
    -- How many were given up and are free, were given up and begin to cool, and have cooled.
    freed integer, started integer, cooled integer,
    -- The seconds for which a rate is to pause.
    pause double precision,
    -- False if slots only begin to cool, which the semaphore need not hear of.
    needs_lock boolean,
    -- Whether slots have cooled, and nothing else has happened.
    has_only_cooled boolean
);

-- A semaphore as it will be once its `waiters` have been let in.
CREATE TYPE aioqueue.tally AS (
    row_id tid, taken integer, paused_until timestamptz, is_changed boolean,
    -- Whether it has room for more waiters than one step takes.
    is_cut_short boolean,
    key text COLLATE "C", gate text COLLATE "C", waiters tid[]
);

-- The jobs that are being settled, of one row of claimed_executions.
CREATE TYPE aioqueue.claim_part AS (
    block bigint, claim bigint, claimed_at timestamptz, linked boolean, row_id tid, is_whole boolean,
    ids bigint[], cancelling bigint[]
);

-- An outcome that has been accepted. Its state is cancelled if that was asked for meanwhile.
CREATE TYPE aioqueue.verdict AS (
    job_id bigint, state text, claimed_at timestamptz, has_started boolean, error jsonb,
    has_crashed boolean, unjudged_crash jsonb, result_error text, rate_pause double precision,
    errors_by_rule jsonb, queue text, priority integer, on_failure jsonb, awaited_steps text[]
);

-- A part of the order (priority, id) in which to look for the jobs of a range of queues. `place`
-- counts a claim's scans from 1.
CREATE TYPE aioqueue.scan AS (
    first_queue text COLLATE "C", last_queue text COLLATE "C",
    after_priority integer, after_id bigint, last_priority integer, place integer
);

-- Rows of ready_executions that a worker may take, and whether a scan has no others.
CREATE TYPE aioqueue.listing AS (row_ids tid[], is_complete boolean, crossed_id bigint);

CREATE TYPE aioqueue.run AS (first_id bigint, last_id bigint, ready_at timestamptz);

-- A claim that is being put together.
CREATE TYPE aioqueue.haul AS (
    tasks text[], wanted integer, bytes_left bigint, runs aioqueue.run[], has_more boolean,
    marks aioqueue.mark[],
    -- The run at which it last stopped because its queue is served by turns.
    fair_run_priority integer, fair_run_id bigint
);
