"""`Snooze(whole_rate=True)` holds back every job of its rate's key."""

import asyncio

import pytest

from aioqueue import AioQueue, ConfigError, Limit, Rate, Snooze, Worker, enqueue, enqueue_many
from tests.support.waiting import reaches, until


def declare(jobs, starts, **options):
    @jobs.task(name="call", **{"rate": Rate(1000, per=60, key="{host}")} | options)
    async def call(host: str, pause: float = 0, whole_rate: bool = True):
        starts.append(host)
        if pause and starts.count(host) == 1:
            raise Snooze(pause, whole_rate=whole_rate)

    return call


@pytest.fixture
def jobs(dsn):
    return AioQueue(dsn, workers=[Worker(concurrency=1)])


@pytest.mark.parametrize(
    "options",
    [{}, {"limit": Limit(50)}, {"limit": Limit(50, key="{host}")}, {"fair": "{host}"}],
    ids=["alone", "shared limit", "keyed limit", "fair"],
)
async def test_no_job_of_the_key_starts_even_if_it_was_ready(jobs, options):
    starts = []
    call = declare(jobs, starts, **options)
    async with jobs.running():
        await enqueue_many(call.prepare("busy", 3600) for _ in range(150))
        await until(lambda: starts)
        await enqueue(call.using(priority=-1), "busy")
        await (await enqueue(call.using(priority=1), "other")).result(30)
    async with jobs.running():
        await (await enqueue(call.using(priority=1), "other")).result(30)
        assert await jobs.admin.count(state="blocked") == 150
    assert starts == ["busy", "other", "other"]


async def test_the_key_goes_on_afterwards_and_no_attempt_is_used(jobs, db):
    call = declare(jobs, [])
    async with jobs.running():
        began = await db.fetchval("SELECT clock_timestamp()")
        enqueued = await enqueue_many(call.prepare("busy", 1) for _ in range(20))
        await asyncio.gather(*(job.result(30) for job in enqueued))
        infos = [await job.info() for job in enqueued]
    assert min(info.started_at - began for info in infos).total_seconds() >= 1
    assert {info.attempts for info in infos} == {1}


async def test_a_shorter_pause_does_not_end_a_longer_one(dsn):
    jobs, doors = AioQueue(dsn), {3600: asyncio.Event(), 0: asyncio.Event()}

    @jobs.task(rate=Rate(1000))
    async def call(pause: int):
        await doors[pause].wait()
        raise Snooze(pause, whole_rate=True)

    async with jobs.running():
        long, short = await enqueue_many(call.prepare(pause) for pause in doors)
        await reaches(long, "claimed")
        await reaches(short, "claimed")
        doors[3600].set()
        await reaches(long, "scheduled")
        doors[0].set()
        await reaches(short, "blocked")


async def test_an_ordinary_snooze_pauses_nothing(jobs):
    call = declare(jobs, [])
    async with jobs.running():
        await reaches(await enqueue(call, "busy", 3600, whole_rate=False), "scheduled")
        await (await enqueue(call, "busy")).result(30)


async def test_without_a_rate_only_the_job_is_put_off(jobs):
    call = declare(jobs, [], rate=None, limit=Limit(1))
    async with jobs.running():
        await reaches(await enqueue(call, "busy", 3600), "scheduled")
        await (await enqueue(call, "busy")).result(30)


def test_whole_rate_must_be_true_or_false():
    with pytest.raises(ConfigError, match="whole_rate"):
        Snooze(30, whole_rate="no")
