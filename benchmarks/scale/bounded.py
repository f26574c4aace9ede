"""Backlogs of which one step, if it took all that it could, would time out for ever."""

import asyncio
import math
import secrets
from dataclasses import replace

from aioqueue import AioQueue, Limit, Task
from benchmarks.checks import count
from benchmarks.database import connected, wal_position
from benchmarks.scale.watch import Watch
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig

KEYS = 1000
KEPT_FOR = 1


async def wide_limits(trial: Trial) -> list[Figure]:
    """Every job has a free slot, so all can be admitted at once."""
    watch = Watch(trial)

    @watch.jobs.task(name="limited", limit=Limit(math.ceil(trial.size / KEYS), key="{key}"))
    async def limited(number: int, key: int) -> None:
        watch.ran(number)

    await watch.fill(lambda number: limited.prepare(number, number % KEYS))
    return await watch.progress(trial.size)


async def large_expired_jobs(trial: Trial, length: int) -> list[Figure]:
    filler = await _fill_with_text(trial, length)
    async with filler.jobs:
        expect("jobs cancelled", await filler.jobs.admin.cancel(task="receive"), trial.size)
    await asyncio.sleep(KEPT_FOR)

    watch = Watch(trial)
    watch.jobs = AioQueue(trial.dsn, keep_finished=KEPT_FOR)
    first, left = math.inf, trial.size
    async with connected(trial.direct_dsn) as database:
        await watch.start()
        position = await wal_position(database)
        while left and watch.is_patient():
            await asyncio.sleep(0.1)
            left = await count(database, "SELECT FROM aioqueue.job_states")
            if left < trial.size:
                first = min(first, watch.elapsed())
        return [
            Figure("first cleared", first, "s"),
            Figure("cleared", (trial.size - left) / watch.elapsed(), "jobs/s"),
            Figure("WAL meanwhile", (await wal_position(database) - position) / 1e6, "MB"),
        ]


async def large_jobs(trial: Trial, length: int) -> list[Figure]:
    """Only the worker goes through the trial's proxy."""
    await _fill_with_text(replace(trial, dsn=trial.direct_dsn), length)
    watch = Watch(trial)
    _receiving_task(watch, length)
    return await watch.progress(trial.size)


async def _fill_with_text(trial: Trial, length: int) -> Rig:
    rig = Rig(trial)
    receive = _receiving_task(rig, length)
    text = secrets.token_urlsafe(length)[:length]  # random, or PostgreSQL would compress it away
    await rig.fill(lambda number: receive.prepare(number, text), batch=3)
    return rig


def _receiving_task(rig: Rig, length: int) -> Task[[int, str], None]:
    @rig.jobs.task(name="receive")
    async def receive(number: int, text: str) -> None:
        expect("length", len(text), length)
        rig.ran(number)

    return receive
