import asyncio

import pytest
from pydantic import BaseModel

from aioqueue import (
    AioQueue,
    ConfigError,
    EnqueueError,
    Limit,
    Retry,
    Unique,
    current_job,
    enqueue,
    enqueue_many,
)
from aioqueue._codec.canonical import readable
from tests.support.waiting import reaches, until


async def test_fifty_simultaneous_enqueues_make_one_job(dsn, db):
    apps = [AioQueue(dsn) for _ in range(3)]
    tasks = [app.task(lambda key: None, name="sync", unique=Unique()) for app in apps]

    async def one(n):
        task = tasks[n % 3].using(delay=60) if n % 2 else tasks[n % 3]
        if n % 5:
            return await enqueue(task, "k")
        others = [task.prepare(key) for key in "abc"[:: 1 if n % 10 else -1]]
        return (await enqueue_many([*others, task.prepare("k")]))[-1]

    async with apps[0], apps[1], apps[2]:
        enqueued = await asyncio.gather(*map(one, range(50)))
    assert len({job.id for job in enqueued}) == 1
    assert sum(not job.duplicate for job in enqueued) == 1
    assert await db.fetchval("SELECT count(*) FROM aioqueue.job_states") == 4


async def test_what_makes_a_key(jobs):
    @jobs.task(unique=True)
    async def export(options: dict[str, int], tags: set[str], language: str = "en"): ...

    async with jobs:
        await enqueue(export, {"a": 1, "b": 2}, {"x", "y"})
        assert (
            await enqueue(export, tags={"y", "x"}, options={"b": 2, "a": 1}, language="en")
        ).duplicate
        assert not (await enqueue(export, {"a": 1, "b": 2}, {"x", "y"}, "fr")).duplicate
        assert not (
            await enqueue(export.using(unique=False), {"a": 1, "b": 2}, {"x", "y"})
        ).duplicate
        assert not (await enqueue(export.using(unique="{literal}"), {}, set())).duplicate
        assert (await enqueue(export.using(unique="{literal}"), {"c": 3}, set())).duplicate
        assert not (await enqueue(jobs.remote("another").using(unique="{literal}"))).duplicate


@pytest.mark.parametrize(("during", "is_duplicate"), [("waiting", False), ("unfinished", True)])
async def test_while_the_twin_runs(jobs, during, is_duplicate):
    release = asyncio.Event()

    @jobs.task(unique=Unique(during=during))
    async def sync():
        await release.wait()

    async with jobs.running():
        twin = await enqueue(sync)
        await reaches(twin, "claimed")
        second = await enqueue(sync)
        assert second.duplicate is is_duplicate
        release.set()
        await asyncio.gather(twin.result(30), second.result(30))
        assert not (await enqueue(sync)).duplicate


async def test_an_unfinished_key_lasts_through_retries_and_ends_with_the_job(jobs, db):
    task = jobs.task(lambda: 1 / 0, unique=Unique(during="unfinished"), retry=Retry(2, wait=3600))
    async with jobs.running():
        job = await enqueue(task)
        await reaches(job, "scheduled")
        assert await enqueue(task) == job
        await jobs.admin.run_now(job.id)
        await reaches(job, "failed")
        successor = await enqueue(task.using(delay=60))
        assert not successor.duplicate
        await successor.cancel()
    assert await db.fetchval("SELECT count(*) FROM aioqueue.unique_keys") == 0


async def test_an_unfinished_twin_is_replaced_while_it_waits_for_a_retry(jobs):
    @jobs.task(unique=Unique("page", during="unfinished", replace=True), retry=Retry(2, wait=3600))
    async def index(version: int) -> tuple[int, int]:
        assert version > 1
        return version, current_job().attempt

    async with jobs.running():
        job = await enqueue(index, 1)
        await reaches(job, "scheduled")
        assert await enqueue(index, 2) == job
        assert await job.result(30) == (2, 2)


async def test_a_debounce_takes_the_last_arguments_and_time(jobs):
    @jobs.task(unique=Unique("{page}", replace=True))
    async def index(page: int, version: int) -> int:
        return version

    async with jobs.running():
        first = await enqueue(index.using(delay=3600), 1, 1)
        await enqueue_many(index.using(delay=7200).prepare(1, version) for version in (2, 3))
        info = await first.info()
        assert info.arguments["version"] == 3
        assert (info.scheduled_at - info.enqueued_at).total_seconds() >= 7200
        assert await enqueue(index, 1, 4) == first
        assert await first.result(30) == 4


async def test_a_debounce_puts_off_a_twin_that_is_already_ready(jobs):
    task = jobs.task(lambda n: n, unique=Unique("k", replace=True), limit=Limit(1))
    async with jobs.running(["dispatcher"]):
        job = await enqueue(task, 1)
        await reaches(job, "ready")
        await enqueue(task.using(delay=3600), 2)
        async with jobs.running(["worker"]):
            assert (await reaches(job, "scheduled")).attempts == 0
            assert await (await enqueue(task.using(unique=False), 3)).result(30) == 3
            await jobs.admin.run_now(job.id)
            assert await job.result(30) == 2


@pytest.mark.parametrize("replace", [False, True])
async def test_a_twin_waits_for_the_transaction_of_its_duplicate_and_nothing_else_does(
    jobs, db, replace
):
    """Otherwise the twin could run too early to see what that transaction wrote."""
    sync = jobs.task(lambda: None, name="sync", unique=Unique(replace=replace))
    other = jobs.task(lambda: None, name="other", unique=True)
    async with jobs:
        twin = await enqueue(sync)
        await db.execute("BEGIN")
        assert (await enqueue(sync.using(conn=db))).duplicate
        async with jobs.running():
            await reaches(twin, "scheduled")
            await (await enqueue(other)).result(30)
            committed_at = await db.fetchval("SELECT clock_timestamp()")
            await db.execute("COMMIT")
            assert (await reaches(twin, "finished")).started_at > committed_at


async def test_a_twin_can_finish_while_a_duplicates_transaction_is_open(jobs, db):
    release = asyncio.Event()

    @jobs.task(unique=Unique(during="unfinished", replace=True))
    async def sync():
        await release.wait()

    async with jobs.running():
        twin = await enqueue(sync)
        await reaches(twin, "claimed")
        async with db.transaction():
            assert (await enqueue(sync.using(conn=db))).duplicate
            release.set()
            await twin.result(30)
        assert not (await enqueue(sync)).duplicate


@pytest.mark.parametrize(("ending", "is_duplicate"), [("COMMIT", True), ("ROLLBACK", False)])
async def test_only_the_caller_with_the_same_key_waits(jobs, db, connect, ending, is_duplicate):
    task = jobs.task(lambda key: None, unique=True)
    observer = await connect()
    async with jobs:
        await db.execute("BEGIN")
        await enqueue(task.using(conn=db), "held")
        rival = asyncio.create_task(enqueue(task, "held"))
        await asyncio.gather(enqueue(task, "free"), enqueue(task.using(unique=False), "held"))
        await until(lambda: observer.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        assert not rival.done()
        await db.execute(ending)
        assert (await rival).duplicate is is_duplicate


def test_keys_that_would_silently_be_the_same_for_every_job():
    jobs = AioQueue()
    task = jobs.task(lambda page: None, unique="{page}")
    assert task.prepare(1).job[4] != task.prepare(2).job[4]
    with pytest.raises(ConfigError, match="Did you mean"):
        jobs.task(lambda page: None, name="other", unique=Unique("page"))
    with pytest.raises(EnqueueError, match="literal key"):
        task.using(unique="page-{page}")


async def test_a_job_sent_back_to_its_limit_keeps_its_key(jobs):
    release = asyncio.Event()

    @jobs.task(name="sync", limit=Limit(1))
    async def sync():
        await release.wait()

    remote = jobs.remote("sync", unique="k")
    async with jobs.running():
        await reaches(await enqueue(sync), "claimed")
        job = await enqueue(remote)
        await reaches(job, "blocked")
        assert await enqueue(remote) == job
        release.set()


@pytest.mark.parametrize("during", ["waiting", "unfinished"])
async def test_a_stream_of_open_duplicates_does_not_starve_the_job(jobs, connect, during):
    runs = []
    task = jobs.task(lambda: runs.append(1), unique=Unique(during=during))

    async def keep_enqueueing(connection):
        while len(runs) < 5:
            async with connection.transaction():
                await enqueue(task.using(conn=connection))
                await connection.execute("SELECT pg_sleep(0.05)")

    async with jobs.running(), asyncio.timeout(30):
        await asyncio.gather(*[keep_enqueueing(await connect()) for _ in range(3)])
    assert len(runs) >= 5


async def test_waiting_for_a_key_is_bounded(dsn, db):
    jobs = AioQueue(dsn, database_timeout=2)
    task = jobs.task(lambda: None, unique=True)
    async with jobs, db.transaction():
        await enqueue(task.using(conn=db))
        with pytest.raises(EnqueueError, match="same unique key"):
            await enqueue(task)


@pytest.mark.parametrize("unique", ["page 42", True])
async def test_a_call_s_own_key_keeps_the_task_s_other_terms(jobs, unique):
    may_end = asyncio.Event()

    @jobs.task(unique=Unique("{page}", during="unfinished", replace=True))
    async def reindex(page: int, version: int) -> int:
        await may_end.wait()
        return version

    task = reindex.using(unique=unique)
    async with jobs:
        [job] = {await enqueue(task, 42, version) for version in (1, 2, 3)}
        async with jobs.running():
            await reaches(job, "claimed")
            assert (await enqueue(task, 42, 4)).duplicate
            may_end.set()
            assert await job.result(30) == 3


async def test_a_debounce_moves_a_job_to_the_limit_key_of_its_new_arguments(jobs):
    may_end = asyncio.Event()

    @jobs.task(
        unique=Unique("{page}", replace=True), limit=Limit(1, key="{host}", on_conflict="discard")
    )
    async def fetch(page: int, host: str) -> str:
        if host == "busy":
            await may_end.wait()
        return host

    async with jobs.running():
        await reaches(await enqueue(fetch, 1, "busy"), "claimed")
        job = await enqueue(fetch.using(delay=3600), 2, "busy")
        await enqueue(fetch, 2, "idle")
        assert await job.result(30) == "idle"
        may_end.set()


async def test_partial_updates_that_clear_different_fields_are_no_duplicates(jobs):
    class Patch(BaseModel):
        email: str | None = None
        phone: str | None = None

    @jobs.task(unique=True)
    async def update(patch: Patch): ...

    patches = [Patch(email=None), Patch(phone=None), Patch(), Patch(email=None)]
    async with jobs:
        enqueued = await enqueue_many(map(update.prepare, patches))
    assert [job.duplicate for job in enqueued] == [False, False, False, True]
    assert len(set(map(readable, patches))) == 1  # as a limit's key, equal models stay equal


@pytest.mark.parametrize("during", ["waiting", "unfinished"])
async def test_a_job_that_is_about_to_be_ended_takes_no_duplicates(jobs, db, during):
    @jobs.task(unique=Unique(during=during))
    async def remind(user: int): ...

    async with jobs:
        cancelled = await enqueue(remind, 1)
        async with db.transaction():
            await cancelled.cancel(conn=db)
            replacement = await enqueue(remind.using(conn=db, delay=600), 1)
        expired = await enqueue(remind.using(expires=0.000_001), 2)
        successor = await enqueue(remind.using(delay=600), 2)
        assert not replacement.duplicate and not successor.duplicate

        async with jobs.running():
            await reaches(cancelled, "cancelled")
            await reaches(expired, "discarded")
        assert [await enqueue(remind, user) for user in (1, 2)] == [replacement, successor]
