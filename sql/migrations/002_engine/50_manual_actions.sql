-- What has been done to jobs by hand.
CREATE TABLE aioqueue.manual_actions (
    job_id   bigint NOT NULL,
    -- Counts a job's actions, so that of two that saw the same history only one can commit.
    serial   integer NOT NULL,
    -- The attempts that a retry set back.
    attempts integer NOT NULL,
    at       timestamptz NOT NULL DEFAULT clock_timestamp(),
    action   text NOT NULL,
    actor    text,
    via      text,
    -- The step that a retry began from, or the name of a signal.
    detail   text,
    PRIMARY KEY (job_id, serial)
);

ALTER TABLE aioqueue.recurring_tasks ADD last_manual_run_at timestamptz;
