"""Jobs that use uniqueness, rates, batches and results."""

import math
import time

from aioqueue import Rate, Unique, enqueue, enqueue_batch
from benchmarks.percentiles import median_and_p99
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig, rate

MEMBERS = 1000
ROUND_TRIPS = 200


async def unique_jobs(trial: Trial) -> list[Figure]:
    rig = Rig(trial)

    @rig.jobs.task(name="once", unique=Unique(key="{number}"))
    async def once(number: int) -> None:
        rig.ran(number)

    return [
        await rig.fill(once.prepare),
        await rig.fill(once.prepare, label="enqueue_many of duplicates"),
        await rig.drain(),
    ]


async def rated_jobs(trial: Trial, keys: int, per_second: int) -> list[Figure]:
    rig = Rig(trial)

    # A short period, so that the first burst is a small part of the run.
    @rig.jobs.task(name="rated", rate=Rate(per_second // 10, per=0.1, key="{key}"))
    async def rated(number: int, key: int) -> None:
        rig.ran(number)

    return [await rig.fill(lambda number: rated.prepare(number, number % keys)), await rig.drain()]


async def batched_jobs(trial: Trial) -> list[Figure]:
    rig = Rig(trial)

    @rig.jobs.task(name="member")
    async def member(number: int) -> None:
        rig.ran(number)

    @rig.jobs.task(name="callback", queue="callbacks")
    async def callback() -> None: ...

    await rig.jobs.migrate()
    async with rig.jobs:
        began = time.monotonic()
        for first in range(0, trial.size, MEMBERS):
            numbers = range(first, min(first + MEMBERS, trial.size))
            members = [member.prepare(number) for number in numbers]
            await enqueue_batch(members, on_success=callback.prepare())
        figures = [rate("enqueue_batch", trial.size, time.monotonic() - began), await rig.drain()]
        callbacks = await rig.jobs.admin.count(task="callback")
    expect("callbacks", callbacks, math.ceil(trial.size / MEMBERS))
    return figures


async def stored_results(trial: Trial) -> list[Figure]:
    rig = Rig(trial)

    @rig.jobs.task(name="square")
    async def square(number: int) -> dict[str, int]:
        rig.ran(number)
        return {"square": number**2}

    await rig.fill(square.prepare)
    drain = await rig.drain()

    waits = []
    async with rig.jobs.running():
        for number in range(ROUND_TRIPS):
            began = time.monotonic()
            job = await enqueue(square, number)
            expect("result", await job.result(), {"square": number**2})
            waits.append(time.monotonic() - began)
    return [drain, *median_and_p99(waits, "enqueue to result")]
