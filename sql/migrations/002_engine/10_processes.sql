ALTER TABLE aioqueue.processes
    -- For how long others have seen no heartbeat from it, and up to when they have counted.
    ADD silent_for interval NOT NULL DEFAULT '0',
    ADD silence_counted_at timestamptz,
    -- The last heartbeat of its run of good health before the current one.
    ADD was_healthy_until timestamptz,
    -- Whether it has begun a graceful stop, which no job is blocking.
    ADD is_stopping boolean NOT NULL DEFAULT false,
    -- Its jobs that are still running after their timeout.
    ADD overdue_jobs bigint[] NOT NULL DEFAULT '{}';

-- Processes that were pruned during a graceful stop, for as long as they have claims.
CREATE TABLE aioqueue.stopped_processes (
    id           bigint PRIMARY KEY,
    overdue_jobs bigint[] NOT NULL
);
