"""aioqueue.testing. The example's tests use the fixture."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import asyncpg
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from aioqueue import AioQueue, JobFailedError, Snooze, current_job, enqueue, enqueue_sync
from aioqueue.testing import sandbox
from tests.support.server import free_port


@pytest.fixture
def aioqueue_app():
    return AioQueue(f"postgresql://127.0.0.1:{free_port()}/production", workers=[], keep_finished=0)


@pytest.fixture
def aioqueue_server(server):
    return server.dsn()


async def test_assertions_pass_and_fail(job_queue):
    @job_queue.jobs.task
    async def greet(name: str, language: str = "en"): ...

    await job_queue.assert_nothing_enqueued()
    job = await enqueue(greet.using(delay=60), "world")
    assert (await job_queue.assert_enqueued(greet, language="en", name="world")).id == job.id
    with pytest.raises(AssertionError, match="'name': 'world'"):
        await job_queue.assert_enqueued(greet, "moon")
    with pytest.raises(AssertionError, match="Expected no"):
        await job_queue.assert_nothing_enqueued(greet)


async def test_running_follows_chains_and_leaves_delayed_jobs_unless_asked(job_queue):
    jobs = job_queue.jobs

    @jobs.task
    async def count_down(n: int):
        if n:
            await enqueue(count_down.using(delay=3600 if n == 2 else None), n - 1)

    await enqueue(count_down, 3)
    await enqueue(jobs.remote("elsewhere"))
    assert [info.arguments["n"] for info in await job_queue.run()] == [3, 2]
    assert [info.arguments["n"] for info in await job_queue.run(delayed=True)] == [1, 0]
    assert [info.task for info in await job_queue.enqueued()] == ["elsewhere"]


async def test_a_failure_is_raised_with_the_original_error(job_queue):
    task = job_queue.jobs.task(lambda: 1 / 0)
    await enqueue(task)
    with pytest.raises(JobFailedError) as failure:
        await job_queue.run()
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    await enqueue(task)
    assert [info.state for info in await job_queue.run(raise_failures=False)] == ["failed"]


async def test_a_job_that_snoozes_for_ever_ends_the_run(job_queue):
    @job_queue.jobs.task
    async def never():
        raise Snooze(60)

    await enqueue(never)
    with pytest.raises(AssertionError, match="keep putting"):
        await job_queue.run(delayed=True)


async def test_firing_a_schedule(job_queue):
    @job_queue.jobs.task
    async def nightly() -> datetime:
        return current_job().tick

    job_queue.jobs.recurring("nightly", "@daily", nightly.prepare())
    moment = datetime(2030, 1, 1, tzinfo=UTC)
    job = await job_queue.fire("nightly", at=moment)
    await job_queue.run()
    assert await job.result() == moment


async def test_the_database_is_dropped_and_the_app_restored(aioqueue_app, server):
    settings = aioqueue_app.settings
    async with sandbox(aioqueue_app, server.dsn()) as queue:
        await enqueue(aioqueue_app.remote("x"))
    assert aioqueue_app.settings is settings
    with pytest.raises(asyncpg.InvalidCatalogNameError):
        await asyncpg.connect(queue.dsn)


@pytest.mark.parametrize("path", ["/async", "/sync"])
async def test_a_test_client_s_jobs_wait_to_be_run(job_queue, path):
    jobs = job_queue.jobs
    app = FastAPI(lifespan=jobs.lifespan)

    @jobs.task
    async def welcome(): ...

    @app.post("/async")
    async def from_the_loop():
        await enqueue(welcome)

    @app.post("/sync")
    def from_a_thread():
        enqueue_sync(welcome)

    with TestClient(app) as client:
        client.post(path).raise_for_status()
        assert await jobs.admin.processes() == []
    await job_queue.assert_enqueued(welcome)
    assert len(await job_queue.run()) == 1


async def test_a_thread_can_enqueue_while_the_loop_waits_for_it(aioqueue_app, server):
    task = aioqueue_app.remote("elsewhere")
    for _ in range(2):  # the second must not meet the first one's connection
        async with sandbox(aioqueue_app, server.dsn()) as job_queue:
            with ThreadPoolExecutor() as threads:
                job = threads.submit(enqueue_sync, task).result(30)
            assert [info.id for info in await job_queue.enqueued()] == [job.id]
