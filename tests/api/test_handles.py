"""Results, cancellation and progress."""

import asyncio
import threading
from decimal import Decimal

import pytest

from aioqueue import (
    AioQueue,
    JobFailedError,
    JobNotFoundError,
    ResultError,
    Retry,
    Worker,
    current_job,
    enqueue,
    enqueue_many,
)
from aioqueue._core.records import Progress
from tests.support.waiting import reaches, until


async def price(cents: int) -> Decimal:
    return Decimal(cents) / 100


async def test_a_result_is_there_before_during_and_after_from_any_process(dsn):
    worker, web, stranger = AioQueue(dsn), AioQueue(dsn), AioQueue(dsn)
    worker.task(price)
    task = web.task(price)
    async with web, stranger:
        job = await enqueue(task, 150)
        with pytest.raises(TimeoutError):
            await job.result(0.05)
        early = asyncio.create_task(job.result())
        async with worker.running():
            assert await early == Decimal("1.5")
        assert await web.job(job.id).result() == Decimal("1.5")
        assert await stranger.job(job.id).result() == "1.5"


async def test_a_thousand_waiters_share_a_connection(dsn):
    worker, web = AioQueue(dsn), AioQueue(dsn, pool_size=1)
    worker.task(price)
    task = web.task(price)
    async with web:
        enqueued = await enqueue_many(task.prepare(100 * n) for n in range(1000))
        results = asyncio.gather(*(job.result(60) for job in enqueued))
        async with worker.running():
            assert await results == list(range(1000))


async def test_a_failure_is_raised_with_its_cause(jobs):
    task = jobs.task(lambda: 1 / 0, retry=Retry(2, wait=0))
    async with jobs.running():
        with pytest.raises(JobFailedError, match="failed: ZeroDivisionError") as failure:
            await (await enqueue(task)).result(30)
    assert (failure.value.state, failure.value.error.attempt) == ("failed", 2)


@pytest.mark.parametrize("value", [object(), "x" * 5_000_000, (1, 2)], ids=type)
async def test_a_result_that_cannot_be_stored_does_not_rerun_the_job(jobs, value):
    runs = []
    task = jobs.task(lambda: runs.append(1) or value, retry=Retry(wait=0))
    async with jobs.running():
        job = await enqueue(task)
        with pytest.raises(ResultError):
            await job.result(30)
        assert ((await job.info()).state, runs) == ("finished", [1])


async def test_large_results_of_many_jobs_all_arrive(jobs):
    task = jobs.task(lambda: "\x00" + "x" * 3_000_000)
    async with jobs.running():
        for job in await enqueue_many([task.prepare()] * 12):
            assert len(await job.result(60)) == 3_000_001


async def test_a_cleared_job_is_an_error_not_a_hang(dsn):
    jobs = AioQueue(dsn, keep_finished=0)
    async with jobs.running():
        job = await enqueue(jobs.task(price), 1)
        with pytest.raises(JobNotFoundError, match="keep_finished"):
            await job.result(30)
        with pytest.raises(JobNotFoundError):
            await job.info()


async def test_cancelling_a_waiting_job(jobs):
    task = jobs.task(price)
    async with jobs:
        for job in (await enqueue(task, 1), await enqueue(task.using(delay=60), 1)):
            assert await job.cancel() is True
            assert await job.cancel() is False
            with pytest.raises(JobFailedError, match="was cancelled"):
                await job.result(30)


@pytest.mark.parametrize("listen", [True, False])
async def test_cancelling_a_running_job_from_another_process(dsn, listen):
    worker, web = AioQueue(dsn, listen=listen, retry=Retry(wait=0)), AioQueue(dsn, listen=listen)
    steps = []

    @worker.task(name="hang")
    async def hang():
        try:
            steps.append("started")
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            steps.append("cleaned up")
            raise OSError("even so, no retry")

    async with worker.running(), web:
        job = await enqueue(web.remote("hang"))
        await until(lambda: steps)
        assert await job.cancel()
        assert (await reaches(job, "cancelled")).attempts == 1
    assert steps == ["started", "cleaned up"]


async def test_a_cancelled_thread_is_told(jobs):
    started = threading.Event()

    @jobs.task
    def crunch():
        started.set()
        while not current_job().stopping:
            threading.Event().wait(0.01)

    async with jobs.running():
        job = await enqueue(crunch)
        await until(started.is_set)
        await job.cancel()
        await reaches(job, "cancelled")


async def test_cancelling_jobs_on_the_move_reaches_or_misses_each_cleanly(dsn):
    jobs = AioQueue(dsn, workers=[Worker(concurrency=50)])

    @jobs.task(retry=Retry(10**6, wait=0))
    async def spin():
        raise OSError

    async with jobs.running():
        enqueued = await enqueue_many([spin.prepare()] * 100)
        assert await jobs.admin.cancel(job.id for job in enqueued) == 100
        for job in enqueued:
            await reaches(job, "cancelled")


async def test_progress_is_readable_throttled_and_ends_on_the_last_report(jobs, db):
    await db.execute("""
        CREATE SEQUENCE writes;
        CREATE FUNCTION count_write() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN PERFORM nextval('public.writes'); RETURN NULL; END $$;
        CREATE TRIGGER counted AFTER UPDATE ON aioqueue.jobs
        FOR EACH ROW EXECUTE FUNCTION count_write()""")

    @jobs.task
    async def copy():
        await current_job().progress(0, 2000, "starting \x00")
        seen.append((await jobs.job(current_job().id).info()).progress)
        for done in range(2000):
            await current_job().progress(done + 1, 2000)

    seen = []
    async with jobs.running():
        info = await reaches(await enqueue(copy), "finished")
        assert await db.fetchval("SELECT last_value FROM writes") < 100
        in_thread = jobs.task(lambda: current_job().progress_sync(0.5))
        assert (await reaches(await enqueue(in_thread), "finished")).progress.done == 0.5
    assert seen == [Progress(0, 2000, r"starting \x00")]
    assert info.progress == Progress(2000, 2000, None)


async def test_a_result_can_be_polled_without_waiting(jobs, monkeypatch):
    monkeypatch.setattr("aioqueue._client.results._TIME_FOR_A_LOOK", 30)

    @jobs.task
    async def answer() -> int:
        return 42

    async with jobs:
        job = await enqueue(answer)
        with pytest.raises(TimeoutError, match=f"Job {job.id} has not ended"):
            await job.result(timeout=0)
        async with jobs.running():
            await reaches(job, "finished")
        assert await job.result(timeout=0) == 42
