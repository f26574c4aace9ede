"""The resident memory of a worker process, interpreter included."""

import asyncio

from benchmarks.checks import expect_each_ran
from benchmarks.comparison.drain import fill
from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial
from benchmarks.systems.adapter import Setup
from benchmarks.systems.remote import actor

QUIET = 0.3


async def idle_memory(trial: Trial) -> list[Figure]:
    """Runs a few jobs first, which shows that the worker is up."""
    return await _memory(trial, Setup(trial.dsn))


async def busy_memory(trial: Trial) -> list[Figure]:
    return await _memory(trial, Setup(trial.dsn, concurrency=trial.size, hold=True))


async def _memory(trial: Trial, setup: Setup) -> list[Figure]:
    await fill(trial, setup)
    async with connected(trial.direct_dsn) as database, actor(trial.system, setup) as worker:
        await settle(database)
        await worker.ask("work", trial.size)
        await worker.ask("wait")
        await asyncio.sleep(QUIET)
        megabytes = worker.resident_megabytes()
        expect_each_ran(await worker.ask("numbers"), trial.size)
    return [Figure("", megabytes, "MB")]
