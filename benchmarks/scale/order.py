"""How long one urgent job waits behind a backlog of less urgent ones."""

import asyncio
import math

from aioqueue import Limit, Task, enqueue
from benchmarks.checks import in_state, until_count
from benchmarks.database import connected
from benchmarks.scale.watch import Watch
from benchmarks.scenario import Figure, Trial
from benchmarks.wide.rig import Rig

URGENT, ORDINARY, LOW = 0, 5, 10
DELAY = 1


async def behind_idle_holder(trial: Trial) -> list[Figure]:
    """Its key's slot is with a job that is ready, but last in line."""
    watch, others = Watch(trial), 0
    starts_before = math.inf

    @watch.jobs.task(name="plain", priority=ORDINARY)
    async def plain(number: int) -> None:
        nonlocal others
        others += 1

    @watch.jobs.task(name="limited", limit=Limit(1))
    async def limited(is_urgent: bool) -> None:
        nonlocal starts_before
        if is_urgent:
            starts_before = others
            watch.ran(0)

    await watch.fill(plain.prepare)
    async with watch.jobs.running(["dispatcher"]), connected(trial.direct_dsn) as database:
        holder = await enqueue(limited.using(priority=LOW), False)
        await until_count(database, f"{in_state('ready')} AND id = {holder.id}", 1)
    async with watch.jobs:
        await enqueue(limited.using(priority=URGENT), True)
    return [await _wait(watch), Figure("starts before it", starts_before, "jobs")]


async def behind_due_jobs(trial: Trial) -> list[Figure]:
    """It falls due just after the jobs of a paused queue."""
    watch = Watch(trial)
    task = _numbered_task(watch)
    await watch.fill(task.using(queue="paused", priority=ORDINARY, delay=DELAY).prepare)
    async with watch.jobs:
        await watch.jobs.admin.pause("paused")
        await enqueue(task.using(priority=URGENT, delay=DELAY), trial.size)
    await asyncio.sleep(DELAY)
    return [await _wait(watch)]


async def behind_other_keys(trial: Trial) -> list[Figure]:
    """Its key is free. Each job before it has a key of its own, and is in a paused queue."""
    watch = Watch(trial)
    task = _numbered_task(watch, Limit(1, key="{number}"))
    await watch.fill(task.using(queue="paused", priority=ORDINARY).prepare)
    async with watch.jobs:
        await watch.jobs.admin.pause("paused")
        await enqueue(task.using(priority=URGENT), trial.size)
    return [await _wait(watch)]


def _numbered_task(rig: Rig, limit: Limit | None = None) -> Task[[int], None]:
    @rig.jobs.task(name="numbered", limit=limit)
    async def numbered(number: int) -> None:
        rig.ran(number)

    return numbered


async def _wait(watch: Watch) -> Figure:
    """From the worker's start. The urgent job is the only one to call `ran`."""
    first_start, _ = await watch.progress(1)
    return first_start._replace(label="its wait")
