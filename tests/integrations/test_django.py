"""Django's transactions, and its connections in jobs."""

import asyncio
from contextlib import suppress

import django
import pytest
from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection, connections, transaction

from aioqueue import EnqueueError, Worker, enqueue, enqueue_sync
from aioqueue.integrations.django import instrument
from tests.support.waiting import reaches, until


@pytest.fixture(autouse=True)
def database(server, dsn):
    """Django's settings for the test's database."""
    if not settings.configured:
        settings.configure(
            DATABASES={
                "default": {"ENGINE": "django.db.backends.postgresql"},
                "lite": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
            }
        )
        django.setup()
    database = connections.settings["default"]
    database.update(
        NAME=dsn.rpartition("/")[2], USER="postgres", HOST="127.0.0.1", PORT=server.port,
        CONN_MAX_AGE=0, CONN_HEALTH_CHECKS=False, OPTIONS={"application_name": "django"},
    )  # fmt: skip
    return database


def backend_pid():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]


@pytest.mark.parametrize("binds_on_server", [False, True])
@pytest.mark.parametrize("conn", [lambda: connection, lambda: connections["default"]])
async def test_a_job_joins_atomic(jobs, database, conn, binds_on_server):
    database["OPTIONS"]["server_side_binding"] = binds_on_server

    @jobs.task(unique=True)
    def echo(text: str) -> str:
        return text

    def view():
        task = echo.using(conn=conn())
        with suppress(KeyError), transaction.atomic():
            enqueue_sync(task, "rolled back")
            raise KeyError
        with transaction.atomic():
            kept = enqueue_sync(task, "it's 100%s \\ $1")
            with suppress(KeyError), transaction.atomic():
                enqueue_sync(task, "rolled back to a savepoint")
                raise KeyError
        alone = enqueue_sync(task, "no transaction")
        connection.close()
        return kept, alone

    async with jobs.running():
        enqueued = await asyncio.to_thread(view)
        assert [await job.result(30) for job in enqueued] == ["it's 100%s \\ $1", "no transaction"]
        assert await jobs.admin.count() == 2


async def test_connections_that_cannot_be_used(jobs):
    task = jobs.remote("any")
    with pytest.raises(EnqueueError, match="not to SQLite"):
        enqueue_sync(task.using(conn=connections["lite"]))
    with pytest.raises(EnqueueError, match="enqueue_sync takes the sync ones"):
        await enqueue(task.using(conn=connection))


@pytest.mark.parametrize("has_health_checks", [False, True])
async def test_a_dropped_connection_does_not_fail_later_jobs(jobs, db, database, has_health_checks):
    database.update(CONN_MAX_AGE=None, CONN_HEALTH_CHECKS=has_health_checks)
    task = jobs.task(backend_pid)
    jobs.configure(workers=[Worker(concurrency=1)])
    async with jobs.running():
        first = await (await enqueue(task)).result(30)
        instrument(jobs)
        assert await (await enqueue(task)).result(30) == first

        await db.execute("SELECT pg_terminate_backend($1, 5000)", first)
        if not has_health_checks:
            await reaches(await enqueue(task), "failed")
        assert await (await enqueue(task)).result(30) != first
        # The thread outlives this test.
        await (await enqueue(jobs.task(lambda: connection.close()))).result(30)


@pytest.mark.parametrize("is_async", [False, True])
async def test_connections_are_closed_after_a_job(jobs, db, is_async):
    async def awaited():
        return await sync_to_async(backend_pid)()

    instrument(jobs)
    instrument(jobs)
    task = jobs.task(awaited if is_async else backend_pid)
    async with jobs.running():
        pid = await (await enqueue(task)).result(30)
        gone = "SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1)"
        await until(lambda: db.fetchval(gone, pid))
    assert len(jobs.backend.hooks.middleware) == 1


async def test_async_jobs_do_not_share_a_connection(jobs):
    together = asyncio.Barrier(2)

    @jobs.task
    async def task():
        pid = await sync_to_async(backend_pid)()
        await together.wait()
        assert await sync_to_async(backend_pid)() == pid
        return pid

    instrument(jobs)
    async with jobs.running():
        first, second = await enqueue(task), await enqueue(task)
        assert await first.result(30) != await second.result(30)
