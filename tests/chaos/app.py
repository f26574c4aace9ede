"""The app under test, at default settings. Every run writes its start and end in the ledger."""

import asyncio
import time
from contextlib import contextmanager, suppress

import psutil

from aioqueue import AioQueue, Limit, Rate, Retry, Unique, current_job, events
from tests.support.ledger import note

LIMITS = {"limited": 2, "lingering": 1, "limited_and_rated": 1, "unique": 1}
LIMITS |= {"ordered": 1, "fair_and_limited": 4}
RATES = {"rated": 5, "limited_and_rated": 5}
"""Starts a second."""
SCHEDULES = {"cron": "* * * * * *", "interval": 1}
"""Both tick each second."""

jobs = AioQueue(retry=Retry(attempts=20, wait=0.1))


class DoomedError(Exception):
    pass


class AwkwardError(Exception):
    def __str__(self):
        raise ValueError("\0")


@contextmanager
def recorded(token, key=None):
    job = current_job()
    note("start", job.id, job.task, token, key)
    try:
        yield job
    except BaseException as error:
        note("end", job.id, type(error).__name__)
        raise
    note("end", job.id, "returned")


def task(**options):
    return lambda function: jobs.task(function, name=function.__name__, **options)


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
    with recorded(token) as job:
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


@jobs.on(events.JobSettled)
def note_outcome(event):
    """A process that dies is excused only for the runs that it had not reported as written."""
    if event.duration is not None:
        note("written", event.job_id)


@jobs.on(events.InternalError)
def note_internal_error(event):
    note("internal error", event.source, repr(event.error))


@jobs.resources
async def gauges():
    async def read():
        process = psutil.Process()
        while True:
            note("gauges", process.memory_info().rss, len(asyncio.all_tasks()), process.num_fds())
            await asyncio.sleep(0.5)

    reader = asyncio.create_task(read())
    yield
    reader.cancel()
