"""One process enqueues while no worker runs."""

from benchmarks.checks import expect_rows
from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial
from benchmarks.systems.adapter import Setup
from benchmarks.systems.remote import actor

# Untimed, so that connections are open, statements prepared and JavaScript compiled.
WARM_UP_SHARE = 0.1


async def enqueue(trial: Trial, callers: int) -> list[Figure]:
    return await _time(trial, Setup(trial.dsn, concurrency=callers), "enqueue", callers)


async def enqueue_many(trial: Trial, batch: int) -> list[Figure]:
    return await _time(trial, Setup(trial.dsn, concurrency=1), "enqueue_many", batch)


async def _time(trial: Trial, setup: Setup, command: str, width: int) -> list[Figure]:
    warm_up = int(trial.size * WARM_UP_SHARE)
    async with (
        actor(trial.system, setup, install=True) as producer,
        connected(trial.direct_dsn) as database,
    ):
        await producer.ask(command, warm_up, width)
        await settle(database)
        seconds = await producer.ask(command, trial.size, width)
        await expect_rows(database, "jobs stored", trial.system.waiting, warm_up + trial.size)
    return [Figure("", trial.size / seconds, "jobs/s")]
