"""Backlogs that differ from no-op coroutines in one queue."""

import asyncio
import random
import statistics

from benchmarks.scenario import Figure, Trial
from benchmarks.wide.rig import Rig

QUEUES, PRIORITIES = 1000, 10


async def waiting_jobs(trial: Trial, concurrency: int) -> list[Figure]:
    rig = Rig(trial, concurrency)
    waits = [random.uniform(0.01, 0.1) for _ in range(trial.size)]

    @rig.jobs.task(name="wait")
    async def wait(number: int) -> None:
        rig.ran(number)
        await asyncio.sleep(waits[number])

    await rig.fill(wait.prepare)
    drain = await rig.drain()
    busy_slots = drain.value * statistics.mean(waits)
    return [drain, Figure("slots idle", 100 * (1 - busy_slots / concurrency), "%")]


async def def_tasks(trial: Trial) -> list[Figure]:
    rig = Rig(trial)

    @rig.jobs.task(name="blocking")
    def blocking(number: int) -> None:
        rig.ran(number)

    await rig.fill(blocking.prepare)
    return [await rig.drain()]


async def many_queues(trial: Trial, served: str) -> list[Figure]:
    rig = Rig(trial, queues=served)

    @rig.jobs.task(name="plain")
    async def plain(number: int) -> None:
        rig.ran(number)

    placements = [
        plain.using(queue=f"tenant-{queue}", priority=priority)
        for queue in range(QUEUES)
        for priority in range(PRIORITIES)
    ]
    return [
        await rig.fill(lambda number: random.choice(placements).prepare(number)),
        await rig.drain(),
    ]


async def due_at_once(trial: Trial) -> list[Figure]:
    """No dispatcher runs until every job is overdue."""
    rig = Rig(trial)
    delay = 1

    @rig.jobs.task(name="plain")
    async def plain(number: int) -> None:
        rig.ran(number)

    enqueued = await rig.fill(plain.using(delay=delay).prepare)
    await rig.expect_state("scheduled")
    await asyncio.sleep(delay)
    return [enqueued, await rig.drain()]
