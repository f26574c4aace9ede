"""Plain jobs, and those with limits, rates, fair keys, unique keys, batches and schedules."""

import asyncio
import time
from contextlib import suppress

from aioqueue import Limit, Rate, Unique, current_job
from tests.chaos.app.recording import did, is_calm, jobs, origin, recorded, task

LIMITS = {"limited": 2, "lingering": 1, "limited_and_rated": 1, "unique": 1}
LIMITS |= {"ordered": 1, "holding": 1, "fair_and_limited": 4}
RATES = {"rated": 5, "limited_and_rated": 5}
"""Starts a second."""
SCHEDULES = {"cron": "* * * * * *", "interval": 1}
"""Both tick each second."""


class DoomedError(Exception):
    pass


class AwkwardError(Exception):
    def __str__(self):
        raise ValueError("\0")


@task()
async def plain(token: int) -> int:
    with recorded(token):
        return token * 3


@task()
def threaded(token: int) -> None:
    with recorded(token):
        pass


@task()
async def slow(token: int) -> None:
    with recorded(token):
        await asyncio.sleep(0.5)


@task()
async def flaky(token: int) -> None:
    with recorded(token) as job:
        did("carried", None, origin.get())  # no other job's context
        if job.attempt == 1:
            raise AwkwardError if token % 2 else ValueError("\0\ud800")


@task(discard_on=DoomedError)
async def doomed(token: int) -> None:
    with recorded(token):
        raise DoomedError


@task(limit=Limit(LIMITS["limited"], "{key}"))
async def limited(token: int, key: int) -> None:
    with recorded(token, key):
        await asyncio.sleep(0.01)


@task(limit=Limit(LIMITS["lingering"], "{key}"))
async def lingering(token: int, key: int) -> None:
    with recorded(token, key):
        await asyncio.sleep(2)


@task(limit=Limit(LIMITS["holding"], "{key}"))
async def holding(token: int, key: int) -> None:
    """Outlasts the time after which a process that is cut off loses its slots."""
    with recorded(token, key) as job:
        for _ in range(150 if job.attempt == 1 else 1):
            if not (is_calm() or job.stopping):
                await asyncio.sleep(0.1)


@task(rate=Rate(RATES["rated"], per=1, key="{key}"))
async def rated(token: int, key: int) -> None:
    with recorded(token, key):
        pass


@task(
    limit=Limit(LIMITS["limited_and_rated"], "{key}"),
    rate=Rate(RATES["limited_and_rated"], per=1, key="{key}"),
)
async def limited_and_rated(token: int, key: int) -> None:
    with recorded(token, key):
        await asyncio.sleep(0.01)


@task(limit=Limit(LIMITS["ordered"], "{key}", ordered=True))
async def ordered(token: int, key: int) -> None:
    with recorded(token, key) as job:
        await asyncio.sleep(0.005)
        if token % 5 == 0 and job.attempt == 1:
            raise ValueError


@task(fair="{tenant}")
async def fair(token: int, tenant: int) -> None:
    with recorded(token):
        pass


@task(fair="{tenant}", limit=Limit(LIMITS["fair_and_limited"]))
async def fair_and_limited(token: int, tenant: int) -> None:
    with recorded(token):
        await asyncio.sleep(0.005)


@task(unique=Unique("{key}", during="unfinished"))
async def unique(token: int, key: int) -> None:
    with recorded(token, key):
        await asyncio.sleep(0.05)


@task(unique=Unique(during="unfinished"))
async def endless(token: int) -> None:
    """Waits to be cancelled, and then takes its time."""
    with recorded(None, token) as job:
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await job.progress(1)
        raise asyncio.CancelledError


@task(priority=-1)
async def blocking(token: int, seconds: float) -> None:
    with recorded(token):
        time.sleep(seconds)


@task()
async def callback(batch: int, event: str) -> None:
    with recorded(None, [batch, event]):
        pass


@task()
async def tick(schedule: str) -> None:
    with recorded(None, [schedule, current_job().tick.timestamp()]):
        pass


for name, schedule in SCHEDULES.items():
    jobs.recurring(name, schedule, tick.prepare(name), missed="all")
