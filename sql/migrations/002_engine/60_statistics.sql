-- The figures behind the charts. Each is kept for periods of several lengths, so that a chart reads one
-- row for each bar, and for the last 61 periods of each length.
CREATE TABLE aioqueue.run_totals (
    length         interval NOT NULL,
    start          timestamptz NOT NULL,
    started        bigint NOT NULL,
    finished       bigint NOT NULL,
    errored        bigint NOT NULL,
    settled        bigint NOT NULL,
    seconds_waited double precision NOT NULL,
    -- task, queue, or all with an empty name
    kind           text COLLATE "C" NOT NULL,
    name           text COLLATE "C" NOT NULL,
    -- A task's histograms: {bucket: runs}.
    run_times      jsonb NOT NULL DEFAULT '{}',
    waits          jsonb NOT NULL DEFAULT '{}',
    PRIMARY KEY (length, start, kind, name)
) WITH (fillfactor = 70);

INSERT INTO aioqueue.run_totals
SELECT length, date_bin(length, minute, 'epoch'), sum(started), sum(finished), sum(errored),
       sum(finished + errored), sum(seconds_waited), 'all', ''
FROM aioqueue.activity, unnest('{1 minute, 30 minutes, 3 hours}'::interval[]) AS length
WHERE minute > now() - 61 * length GROUP BY 1, 2;
DROP TABLE aioqueue.activity;

-- The first sample of each period. An empty queue has no row. The row with an empty name stands for all
-- queues, and has no `jobs` while they are being counted.
CREATE TABLE aioqueue.backlogs (
    length     interval NOT NULL,
    start      timestamptz NOT NULL,
    sampled_at timestamptz NOT NULL,
    jobs       bigint,
    queue      text COLLATE "C" NOT NULL,
    PRIMARY KEY (length, start, queue)
);
