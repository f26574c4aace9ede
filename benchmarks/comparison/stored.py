"""A drain on tables that already hold millions of other jobs."""

import asyncio

from aioqueue import AioQueue, Limit, Worker
from benchmarks.checks import expect_rows, in_state, until_count
from benchmarks.comparison.drain import drain
from benchmarks.database import connected
from benchmarks.scenario import Figure, Trial
from benchmarks.wide.rig import enqueue_in_bulk

# Stored jobs for each one that is drained.
FINISHED, SCHEDULED, BLOCKED = 50, 10, 4
KEYS = 1000
DAY = 86_400
LAST_ADMISSIONS = 1


async def store_jobs(trial: Trial) -> list[Figure]:
    """Enqueues and runs them for real, which takes minutes but suits any schema."""
    jobs = AioQueue(trial.dsn, workers=[Worker(concurrency=1000)])
    runs = 0

    @jobs.task(name="plain")
    async def plain(number: int) -> None:
        nonlocal runs
        runs += 1

    @jobs.task(name="limited", limit=Limit(1, key="{key}"))
    async def limited(key: int) -> None: ...

    await jobs.migrate()
    async with connected(trial.direct_dsn) as database:
        async with jobs.running():
            await enqueue_in_bulk(plain.prepare, FINISHED * trial.size)
            while runs < FINISHED * trial.size:
                await asyncio.sleep(0.1)
            await enqueue_in_bulk(plain.using(delay=DAY).prepare, SCHEDULED * trial.size)

            # Each key's slot goes to a job in a paused queue, so the rest wait for good.
            await jobs.admin.pause("paused")
            await enqueue_in_bulk(limited.using(queue="paused").prepare, KEYS)
            await until_count(database, in_state("ready"), KEYS)
            await enqueue_in_bulk(lambda n: limited.prepare(n % KEYS), BLOCKED * trial.size)
            await asyncio.sleep(LAST_ADMISSIONS)  # or the timed process would have them to try
        await expect_rows(database, "finished jobs", in_state("finished"), FINISHED * trial.size)
        # As jobs that had gathered over time would be. Else chance decides if it meets the drain.
        await database.execute("VACUUM ANALYZE")
    return []


async def drain_among_stored(trial: Trial) -> list[Figure]:
    figures = await drain(trial)
    async with connected(trial.direct_dsn) as database:
        for state, share in ("scheduled", SCHEDULED), ("blocked", BLOCKED):
            await expect_rows(database, f"{state} jobs", in_state(state), share * trial.size)
    return figures
