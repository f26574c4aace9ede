import asyncio

import pytest

from aioqueue import AioQueue, JobStateError, Limit, Retry, Worker, current_job, enqueue_batch
from tests.support.claims import orphan_ready_jobs
from tests.support.waiting import reaches, until


@pytest.fixture
def called():
    return []


def callbacks_of(jobs, called):
    @jobs.task(name="callback", unique="the same for all")
    async def callback(event: str):
        info = await current_job().batch.info()
        called.append((event, info.succeeded, info.failed))

    return {f"on_{event}": callback.prepare(event) for event in ("success", "failure", "finish")}


async def settled(jobs, called):
    """The callbacks that ran, once nothing is left to run."""
    await until(lambda: called, timeout=100)

    async def is_quiet():
        return not any(q.ready or q.claimed or q.blocked for q in await jobs.admin.stats())

    await until(is_quiet)
    return sorted(called)


async def test_the_last_members_finish_together_on_two_workers(dsn, called):
    apps = [AioQueue(dsn, workers=[Worker(concurrency=1)]) for _ in range(2)]
    together = asyncio.Barrier(2)

    async def member():
        await together.wait()

    task, _ = [app.task(member) for app in apps]
    callbacks, _ = [callbacks_of(app, called) for app in apps]
    async with apps[0].running(), apps[1].running():
        for _ in range(10):
            await enqueue_batch([task.prepare()] * 2, **callbacks)
            assert await settled(apps[0], called) == [("finish", 2, 0), ("success", 2, 0)]
            called.clear()


async def test_an_empty_batch_succeeds_at_once(jobs, called):
    callbacks = callbacks_of(jobs, called)
    async with jobs.running():
        batch = await enqueue_batch([], **callbacks)
        assert (await batch.info()).finished_at
        assert await settled(jobs, called) == [("finish", 0, 0), ("success", 0, 0)]


async def test_a_member_that_retries_keeps_the_batch_open(jobs, called):
    @jobs.task(retry=Retry(2, wait=3600))
    async def member(fails_first: bool):
        assert not fails_first or current_job().attempt == 2

    callbacks = callbacks_of(jobs, called)
    async with jobs.running():
        batch = await enqueue_batch([member.prepare(False), member.prepare(True)], **callbacks)
        await reaches(batch.jobs[0], "finished")
        await reaches(batch.jobs[1], "scheduled")
        info = await jobs.batch(batch.id).info()
        assert (info.total, info.succeeded, info.pending, called) == (2, 1, 1, [])
        await jobs.admin.run_now(batch_id=batch.id)
        assert await settled(jobs, called) == [("finish", 2, 0), ("success", 2, 0)]


async def test_members_that_fail_are_cancelled_or_dropped_make_a_failure_once(jobs, called):
    fails = jobs.task(lambda: 1 / 0, name="fails")

    @jobs.task(limit=Limit(1, on_conflict="discard"))
    async def hangs():
        await asyncio.Event().wait()

    calls = [fails.prepare(), hangs.prepare(), hangs.prepare(), fails.using(delay=3600).prepare()]
    callbacks = callbacks_of(jobs, called)
    async with jobs.running():
        failed, running, dropped, waiting = (await enqueue_batch(calls, **callbacks)).jobs
        for job, state in ((failed, "failed"), (running, "claimed"), (dropped, "discarded")):
            await reaches(job, state)
        await jobs.admin.cancel([running.id, waiting.id])
        assert await settled(jobs, called) == [("failure", 0, 4), ("finish", 0, 4)]

        await jobs.admin.retry(failed.id)
        await reaches(failed, "failed")
        await jobs.admin.discard(failed.id)
        assert await settled(jobs, called) == [("failure", 0, 4), ("finish", 0, 4)]


async def test_a_failed_member_retried_in_time_can_still_make_a_success(jobs, called):
    outcomes = iter([False, True])

    @jobs.task
    async def member(is_flaky: bool):
        assert not is_flaky or next(outcomes)

    callbacks = callbacks_of(jobs, called)
    async with jobs.running():
        flaky, late = (
            await enqueue_batch(
                [member.prepare(True), member.using(delay=3600).prepare(False)], **callbacks
            )
        ).jobs
        await reaches(flaky, "failed")
        await jobs.admin.retry(flaky.id)
        await jobs.admin.run_now(late.id)
        assert await settled(jobs, called) == [("finish", 2, 0), ("success", 2, 0)]


async def test_a_member_that_loses_its_worker_is_counted(jobs, called, db):
    task = jobs.task(lambda: None)
    callbacks = callbacks_of(jobs, called)
    async with jobs:
        await enqueue_batch([task.prepare()], **callbacks)
        await orphan_ready_jobs(db)
        async with jobs.running():
            assert await settled(jobs, called) == [("failure", 0, 1), ("finish", 0, 1)]


async def test_members_add_members_but_callbacks_cannot(jobs, called, connect):
    @jobs.task
    async def split(depth: int):
        if depth == 1:
            connection = await connect()
            async with connection.transaction():
                await current_job().batch.add([split.prepare(0)] * 2, conn=connection)
        elif depth:
            await current_job().batch.add([split.prepare(depth - 1)] * 2)

    @jobs.task
    async def too_late():
        with pytest.raises(JobStateError, match="finished"):
            await current_job().batch.add([split.prepare(0)])
        called.append(("refused", 0, 0))

    callbacks = callbacks_of(jobs, called) | {"on_finish": too_late.prepare()}
    async with jobs.running():
        await enqueue_batch([split.prepare(3)], **callbacks)
        assert await settled(jobs, called) == [("refused", 0, 0), ("success", 15, 0)]


async def test_a_duplicate_is_not_a_member(jobs):
    task = jobs.task(lambda: None, unique=True)
    async with jobs:
        batch = await enqueue_batch([task.prepare()] * 3)
        assert (await batch.info()).total == 1


async def test_100_000_members_with_nothing_kept(dsn, called):
    jobs = AioQueue(dsn, workers=[Worker(concurrency=500)], keep_finished=0)

    @jobs.task
    async def member(): ...

    callbacks = callbacks_of(jobs, called)
    async with jobs.running():
        await enqueue_batch([member.prepare()] * 100_000, **callbacks)
        assert await settled(jobs, called) == [("finish", 100_000, 0), ("success", 100_000, 0)]


async def test_a_thread_adds_members(jobs, called):
    @jobs.task
    def page(number: int):
        if number < 3:
            current_job().batch.add_sync([page.prepare(number + 1)])

    callbacks = callbacks_of(jobs, called)
    async with jobs.running():
        await enqueue_batch([page.prepare(1)], **callbacks)
        assert await settled(jobs, called) == [("finish", 3, 0), ("success", 3, 0)]


async def test_a_bulk_cancel_spares_the_callback_that_it_brings_about(jobs):
    member, report = jobs.remote("member").using(delay=60), jobs.remote("report")
    async with jobs:
        await enqueue_batch([member.prepare()], on_failure=report.prepare())
        assert await jobs.admin.cancel(queue="default") == 1
        assert await jobs.admin.count(task="report", state="ready") == 1
