"""Drains whose cost for a job must not grow with what surrounds it."""

import asyncio

from aioqueue import Task
from benchmarks.checks import count, in_state
from benchmarks.database import connected, old_snapshot
from benchmarks.scale.watch import Watch
from benchmarks.scenario import Figure, Trial
from benchmarks.wide.rig import Rig, enqueue_in_bulk

DRAINED = 30_000
PAUSES_AT_ONCE = 50


async def paused_queues(trial: Trial) -> list[Figure]:
    """Each paused queue has one job, which is older than those that can run."""
    watch = Watch(trial)
    plain = _plain_task(watch)
    queues = [f"paused-{number}" for number in range(trial.size)]
    await watch.fill(lambda number: plain.using(queue=queues[number]).prepare(-1))
    async with watch.jobs:
        for first in range(0, trial.size, PAUSES_AT_ONCE):
            some = queues[first : first + PAUSES_AT_ONCE]
            await asyncio.gather(*map(watch.jobs.admin.pause, some))
        await enqueue_in_bulk(plain.prepare, DRAINED)
    return await watch.progress(DRAINED)


async def priorities_behind_snapshot(trial: Trial, priorities: int) -> list[Figure]:
    watch = Watch(trial)
    plain = _plain_task(watch)
    levels = [plain.using(priority=priority) for priority in range(priorities)]
    await watch.fill(lambda number: levels[number % priorities].prepare(number))
    async with old_snapshot(trial.direct_dsn):
        return await watch.progress(trial.size)


async def behind_remote_jobs(trial: Trial) -> list[Figure]:
    """The head of the queue belongs to another program, whose worker is away."""
    watch = Watch(trial)
    plain, remote = _plain_task(watch), watch.jobs.remote("elsewhere")
    await watch.fill(lambda number: remote.prepare(number=number))
    async with watch.jobs:
        await enqueue_in_bulk(plain.prepare, DRAINED)
    figures = await watch.progress(DRAINED)
    async with connected(trial.direct_dsn) as database:
        untouched = await count(database, f"{in_state('ready')} AND task = 'elsewhere'")
    return [*figures, Figure("remote jobs no longer ready", trial.size - untouched, "jobs")]


def _plain_task(rig: Rig) -> Task[[int], None]:
    @rig.jobs.task(name="plain")
    async def plain(number: int) -> None:
        rig.ran(number)

    return plain
