"""One worker process works off a backlog of jobs that do nothing."""

import time

from benchmarks.checks import any_rows, count, expect_each_ran, expect_rows, until_none
from benchmarks.database import connected, old_snapshot, settle
from benchmarks.scenario import Figure, Trial
from benchmarks.systems.adapter import Setup
from benchmarks.systems.remote import actor

BATCH = 1000


async def fill(trial: Trial, setup: Setup) -> None:
    async with actor(trial.system, setup, install=True) as producer:
        await producer.ask("enqueue_many", trial.size, BATCH)


async def work_off(trial: Trial, setup: Setup) -> list[Figure]:
    """Times from the start of the first job to the commit of the last outcome."""
    system = trial.system
    unsettled = system.unsettled.format(jobs=trial.size)
    async with connected(trial.direct_dsn) as database, actor(system, setup) as worker:
        finished_before = await count(database, system.finished) if system.finished else 0
        await settle(database)
        await any_rows(database, unsettled)  # plans the query before the clock starts
        await worker.ask("work", trial.size)
        running = await worker.ask("wait")
        all_ran = time.monotonic()
        settling = await until_none(database, unsettled) - all_ran

        expect_each_ran(await worker.ask("numbers"), trial.size)
        await expect_rows(database, "jobs left", system.waiting, 0)
        if setup.keep_finished and system.finished:
            kept = finished_before + trial.size
            await expect_rows(database, "finished jobs", system.finished, kept)
    return [Figure("", trial.size / (running + settling), "jobs/s")]


async def drain(
    trial: Trial, concurrency: int = 100, keep_finished: bool = True, keys: int = 0
) -> list[Figure]:
    setup = Setup(trial.dsn, concurrency, keep_finished, keys)
    await fill(trial, setup)
    return await work_off(trial, setup)


async def drain_behind_snapshot(trial: Trial, keys: int = 0) -> list[Figure]:
    setup = Setup(trial.dsn, keys=keys)
    await fill(trial, setup)
    async with old_snapshot(trial.direct_dsn):
        return await work_off(trial, setup)
