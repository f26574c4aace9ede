"""aioqueue.testing. The example's tests use the fixture."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest.mock import ANY
from uuid import UUID, uuid4

import asyncpg
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from freezegun import freeze_time

from aioqueue import (
    AioQueue,
    JobFailedError,
    Limit,
    Retry,
    Snooze,
    current_job,
    enqueue,
    enqueue_sync,
)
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


async def test_an_assertion_may_name_only_some_arguments(job_queue):
    @job_queue.jobs.task
    async def invite(name: str, token: UUID, language: str = "en"): ...

    token = uuid4()
    french = await enqueue(invite, "ann", token, "fr")
    english = await enqueue(invite, "ann", token)
    assert (await job_queue.assert_enqueued(invite)).id == french.id
    assert (await job_queue.assert_enqueued(invite, token=token)).id == french.id
    assert (await job_queue.assert_enqueued(invite, language="en")).id == english.id
    assert (await job_queue.assert_enqueued(invite, "ann", ANY)).id == english.id
    with pytest.raises(AssertionError, match="not enqueued"):
        await job_queue.assert_enqueued(invite, "ann", language="de")
    with pytest.raises(TypeError, match="nmae"):
        await job_queue.assert_enqueued(invite, nmae="ann")

    remote = job_queue.jobs.remote("elsewhere")
    job = await enqueue(remote, token=token, copies=2)
    assert (await job_queue.assert_enqueued(remote, token=token)).id == job.id
    with pytest.raises(AssertionError, match="not enqueued"):
        await job_queue.assert_enqueued(remote, missing=ANY)


async def test_delayed_jobs_run_in_the_order_in_which_they_would_fall_due(job_queue):
    ran = []

    @job_queue.jobs.task(retry=Retry(3, wait=timedelta(days=2)))
    async def note(name: str):
        ran.append(name)
        if name == "flaky" and current_job().attempt < 3:
            raise OSError

    await enqueue(note.using(at=datetime(9999, 12, 31, tzinfo=UTC)), "last")
    await enqueue(note.using(delay=timedelta(days=3)), "three days")
    await enqueue(note.using(delay=60), "one minute")
    await enqueue(note, "flaky")
    await job_queue.run(delayed=True)
    assert ran == ["flaky", "one minute", "flaky", "three days", "flaky", "last"]


async def test_a_job_may_poll_for_one_that_is_days_away(job_queue):
    done = []

    @job_queue.jobs.task
    async def poll():
        if not done:
            raise Snooze(60)

    await enqueue(poll)
    await enqueue(job_queue.jobs.task(lambda: done.append(1)).using(delay=timedelta(days=3)))
    assert [info.state for info in await job_queue.run(delayed=True)] == ["finished"] * 2


@pytest.fixture
def remind(aioqueue_app):
    @aioqueue_app.task(retry=Retry(wait=60), limit=Limit(1))
    async def remind(since: datetime) -> datetime:
        if current_job().attempt == 1:
            raise OSError
        return datetime.now(UTC)

    return remind


@pytest.mark.parametrize("year", [2001, 2101])
async def test_under_freezegun(remind, job_queue, year):
    with freeze_time(f"{year}-01-01"):
        now = datetime.now(UTC)
        enqueued = [await enqueue(remind.using(delay=delay), now) for delay in (600, None, None)]
        await job_queue.assert_enqueued(remind, now)
        await job_queue.run(delayed=True)
        assert [await job.result(30) for job in enqueued] == [now] * 3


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
