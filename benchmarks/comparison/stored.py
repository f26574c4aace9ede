"""A drain on tables that already hold millions of other jobs."""

import asyncpg

from aioqueue import AioQueue, Limit, enqueue_many
from benchmarks.checks import expect_rows
from benchmarks.comparison.drain import BATCH, fill, work_off
from benchmarks.scenario import Figure, Trial
from benchmarks.server import connected
from benchmarks.systems.adapter import Setup

# Stored jobs for each one that is drained.
FINISHED, SCHEDULED, BLOCKED = 50, 10, 4
KEYS = 1000

# As SQL, since enqueueing and running this many jobs would take minutes.
ADD_FINISHED = """
    WITH job AS (
        INSERT INTO aioqueue.jobs (task, queue, priority, arguments)
        SELECT 'plain', 'default', 0, '{"number":-1}' FROM generate_series(1, $1)
        RETURNING id
    )
    INSERT INTO aioqueue.finished_executions (job_id, started_at, finished_at, state)
    SELECT id, now(), now(), 'finished' FROM job
"""
ADD_SCHEDULED = """
    WITH job AS (
        INSERT INTO aioqueue.jobs (task, queue, priority, arguments, scheduled_at)
        SELECT 'plain', 'default', 0, '{"number":-1}', now() + interval '1 day'
        FROM generate_series(1, $1)
        RETURNING id, scheduled_at, queue
    )
    INSERT INTO aioqueue.scheduled_executions (job_id, scheduled_at, queue)
    SELECT * FROM job
"""


async def drain_among_stored(trial: Trial) -> list[Figure]:
    jobs = AioQueue(trial.dsn)
    await jobs.migrate()
    async with connected(trial.direct_dsn) as database:
        await database.execute(ADD_FINISHED, FINISHED * trial.size)
        await database.execute(ADD_SCHEDULED, SCHEDULED * trial.size)
        await _add_blocked(jobs, database, BLOCKED * trial.size)
        # As jobs that had gathered over time would be. Else chance decides if it meets the drain.
        await database.execute("VACUUM")
        setup = Setup(trial.dsn)
        await fill(trial, setup)
        figures = await work_off(trial, setup)

        for state, share in ("scheduled", SCHEDULED), ("blocked", BLOCKED):
            rows = f"SELECT FROM aioqueue.{state}_executions"
            await expect_rows(database, f"{state} jobs", rows, share * trial.size)
    return figures


async def _add_blocked(jobs: AioQueue, database: asyncpg.Connection, count: int) -> None:
    """Each key's slot goes to a job in a paused queue, so the rest wait for good."""

    @jobs.task(name="limited", limit=Limit(1, key="{key}"))
    async def limited(key: int) -> None: ...

    async with jobs:
        await jobs.admin.pause("paused")
        await enqueue_many([limited.using(queue="paused").prepare(key) for key in range(KEYS)])
        for _ in range(count // BATCH):
            await enqueue_many([limited.prepare(number % KEYS) for number in range(BATCH)])
    while await database.fetchval("SELECT moved FROM aioqueue.dispatch($1)", KEYS):
        pass  # or the timed process would have these admissions to make
