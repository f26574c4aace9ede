"""job.watch()"""

import asyncio

import pytest

from aioqueue import (
    AioQueue,
    JobNotFoundError,
    NotConnectedError,
    Retry,
    current_job,
    enqueue,
    enqueue_many,
)
from tests.support.waiting import until


async def states_of(job):
    return [info.state async for info in job.watch()]


async def test_each_change_is_seen_once_from_another_app(jobs, dsn):
    turns = asyncio.Semaphore(0)

    @jobs.task(retry=Retry(wait=3600))
    async def work() -> str:
        await turns.acquire()
        assert current_job().attempt == 2
        for done in (1, 2):
            await current_job().progress(done, 2)
            await turns.acquire()
        return "done"

    seen = []
    async with jobs.running(), AioQueue(dsn) as web, asyncio.timeout(30):
        job = await enqueue(work.using(delay=3600))
        async for info in web.job(job.id).watch():
            if info.state == "scheduled":
                await jobs.admin.run_now(job.id)
            elif info.state == "claimed":
                turns.release()
            if info.state != "ready":  # too brief to be sure of
                seen.append((info.state, info.attempts, info.progress and info.progress.done))
    assert seen == [
        ("scheduled", 0, None),
        ("claimed", 1, None),
        ("scheduled", 1, None),
        ("claimed", 2, None),
        ("claimed", 2, 1),
        ("claimed", 2, 2),
        ("finished", 2, 2),
    ]
    assert info.result == "done"


async def test_it_ends_with_the_job(jobs):
    task = jobs.task(lambda: 1 / 0)
    async with jobs.running():
        failing, cancelled = await enqueue(task), await enqueue(task.using(delay=60))
        await cancelled.cancel()
        assert (await states_of(failing))[-1] == "failed"
        assert await states_of(cancelled) == ["cancelled"]


async def test_a_job_that_is_gone(jobs):
    async with jobs:
        with pytest.raises(JobNotFoundError):
            await states_of(jobs.job(404))
        job = await enqueue(jobs.remote("any"))
        changes = job.watch()
        await anext(changes)
        await job.cancel()
        await jobs.admin.clear_finished()
        with pytest.raises(JobNotFoundError):
            await anext(changes)


async def test_watchers_share_a_query_that_stops_with_them(jobs, monkeypatch):
    queries = []
    async with jobs:
        enqueued = await enqueue_many([jobs.remote("any").prepare()] * 120)
        client = jobs.backend.client()
        fetch = client.database.fetch

        def counting(name, *arguments, **options):
            if name.startswith("get_"):
                queries.append(name)
            return fetch(name, *arguments, **options)

        monkeypatch.setattr(client.database, "fetch", counting)
        watchers = [asyncio.create_task(states_of(job)) for job in enqueued * 2]
        await until(lambda: queries.count("get_standings") >= 3)
        assert queries[:6] == ["get_standings", *["get_jobs"] * 3, *["get_standings"] * 2]

        watchers.pop().cancel()
        await jobs.admin.cancel(state="ready")
        assert await asyncio.gather(*watchers) == [["ready", "cancelled"]] * 239
        await until(lambda: client.changes._poller is None)


async def test_it_outlasts_a_lost_connection_but_not_the_app(jobs, db):
    async with jobs:
        job, other = await enqueue_many([jobs.remote("any").prepare()] * 2)
        changes, left_over = job.watch(), asyncio.create_task(states_of(other))
        await anext(changes)
        waiting = asyncio.ensure_future(anext(changes))
        async with db.transaction():
            await db.execute("LOCK aioqueue.jobs")
            await until(
                lambda: db.fetch(
                    "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted AND "
                    "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
                )
            )
        await job.cancel()
        assert (await waiting).state == "cancelled"
    with pytest.raises(NotConnectedError):
        await left_over
