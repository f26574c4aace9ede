"""What taking turns among keys costs, and how soon a new key gets one."""

import asyncio
import math
import statistics

from aioqueue import Limit, Rate, enqueue
from benchmarks.scale.watch import Watch
from benchmarks.scenario import Figure, Trial
from benchmarks.wide.rig import Rig

SLOTS = 8
JOB_SECONDS = 0.005
NEWCOMERS = 10
STARTS_BETWEEN = 50


async def fair_drain(trial: Trial, keys: int, fair: bool = True) -> list[Figure]:
    rig = Rig(trial)

    @rig.jobs.task(name="serve", **({"fair": "{tenant}"} if fair else {}))
    async def serve(number: int, tenant: int) -> None:
        rig.ran(number)

    return [await rig.fill(lambda number: serve.prepare(number, number % keys)), await rig.drain()]


async def newcomers(
    trial: Trial, keys: int, limit: int | None = None, per_second: int | None = None
) -> list[Figure]:
    """Counts the starts between the return of a new key's `enqueue` and its job's start.

    All keys share the limit or the rate.
    """
    watch = Watch(trial, SLOTS)
    places: dict[int, int] = {}

    @watch.jobs.task(
        name="serve",
        fair="{tenant}",
        limit=Limit(limit) if limit else None,
        rate=Rate(per_second // 10, per=0.1) if per_second else None,
    )
    async def serve(number: int, tenant: int) -> None:
        places[number] = len(watch.numbers)
        watch.ran(number)
        await asyncio.sleep(JOB_SECONDS)

    async def starts_before(number: int) -> float:
        busy = min(len(watch.numbers) + STARTS_BETWEEN, trial.size)
        if not await watch.until(lambda: len(watch.numbers) >= busy):
            return math.inf
        await enqueue(serve, number, tenant=keys + number)
        enqueued = len(watch.numbers)
        if not await watch.until(lambda: number in places):
            return math.inf
        return max(0, places[number] - enqueued)

    await watch.fill(lambda number: serve.prepare(number, number % keys))
    await watch.start()
    waits: list[float] = []
    # A wait that was long may have left no backlog to get ahead of.
    while len(waits) < NEWCOMERS and len(watch.numbers) < trial.size:
        waits.append(await starts_before(trial.size + len(waits)))
    return [
        Figure("starts before it, median", statistics.median(waits), "jobs"),
        Figure("starts before it, most", max(waits), "jobs"),
    ]
