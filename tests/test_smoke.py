"""Uses each dependency and extra once. `make smoke` runs it on their oldest declared versions and
on the newest Python, with no other packages, so it imports nothing from the `dev` extra.
"""

import re
import signal
from datetime import UTC, datetime
from decimal import Decimal
from http.cookiejar import CookieJar
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import prometheus_client
import psycopg
import pydantic
import pytest
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from aioqueue import AioQueue, Limit, Retry, current_job, enqueue, enqueue_many
from aioqueue.integrations import opentelemetry, prometheus
from tests.support.server import free_port
from tests.support.waiting import until

APP = """
import threading
from aioqueue import AioQueue
jobs = AioQueue()
jobs.task(lambda: {answer!r}, name="answer")
jobs.task(lambda: threading.get_native_id(), name="thread")
"""


class Order(pydantic.BaseModel):
    total: Decimal
    placed_at: datetime
    signature: bytes


def fetch(url, form=None, cookies=None):
    """The body, or None while the server is not there or not ready."""
    opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(cookies))
    try:
        with opener.open(url, form, timeout=30) as response:
            return response.read().decode()
    except OSError as error:
        print(url, error)
        return None


async def test_typed_jobs_retry_under_a_limit_with_metrics_and_traces(jobs):
    registry = prometheus_client.CollectorRegistry()
    prometheus.instrument(jobs, registry=registry)
    opentelemetry.instrument(jobs)

    @jobs.task(limit=Limit(1, key="{order.total}"), unique=True, retry=Retry(wait=0))
    async def echo(order: Order) -> Order:
        assert current_job().attempt == 2
        return order

    order = Order(total="1.10", placed_at=datetime.now(UTC), signature=b"x")
    async with jobs.running():
        assert await (await enqueue(echo, order)).result(30) == order
        assert b'outcome="retried"' in prometheus_client.generate_latest(registry)


async def test_secrets(jobs):
    @jobs.task
    async def echo(token: pydantic.SecretStr) -> pydantic.SecretStr:
        return token

    jobs.configure(secret_keys=["k" * 32])
    token = pydantic.SecretStr("hunter2")
    async with jobs.running():
        assert await (await enqueue(echo, token)).result(30) == token


async def test_cron_ticks(jobs):
    jobs.recurring("ticks", "* * * * * *", jobs.task(lambda: None).prepare(), timezone="Asia/Tokyo")
    async with jobs.running():
        await until(lambda: jobs.admin.count(state="finished"))


async def test_def_jobs_share_threads_under_run(jobs, dsn, tmp_path, launch):
    (tmp_path / "main.py").write_text(APP.format(answer=None))
    command = ["run", "main:jobs", "--concurrency", 2]
    launch("-m", "aioqueue", *command, cwd=tmp_path, env={"AIOQUEUE_DSN": dsn})
    async with jobs:
        enqueued = await enqueue_many([jobs.remote("thread").prepare()] * 50)
        assert len({await job.result(30) for job in enqueued}) <= 4


async def test_callers_connections(jobs, dsn):
    task = jobs.remote("any")
    async with jobs:
        async with await psycopg.AsyncConnection.connect(dsn) as connection:
            await enqueue(task.using(conn=connection))
        for driver in ("asyncpg", "psycopg"):
            engine = create_async_engine(dsn.replace("postgresql:", f"postgresql+{driver}:"))
            async with AsyncSession(engine) as session, session.begin():
                await enqueue(task.using(conn=session))
            await engine.dispose()
        assert await jobs.admin.count() == 3


async def test_the_command_line_runs_reloads_and_reports(jobs, dsn, tmp_path, launch):
    def aioqueue(*command):
        return launch("-m", "aioqueue", *command, cwd=tmp_path, env={"AIOQUEUE_DSN": dsn})

    async def answers(expected):
        return await (await enqueue(jobs.remote("answer"))).result(60) == expected

    port, source = free_port(), tmp_path / "main.py"
    source.write_text(APP.format(answer="one"))
    worker = aioqueue("run", "main:jobs", "--reload", "--processes", 1, "--http", port)
    async with jobs:
        assert await answers("one")
        assert "aioqueue_" in await until(lambda: fetch(f"http://127.0.0.1:{port}/metrics"))
        source.write_text(APP.format(answer="another"))
        await until(lambda: answers("another"))
    worker.send(signal.SIGTERM)
    assert await worker.exit_code() == 0

    listing = aioqueue("jobs")
    assert await listing.exit_code() == 0
    assert "finished" in listing.output
    await aioqueue("jobs", "--since", "yesterday").says("an age like 2h")


async def test_the_dashboard_shows_a_page_and_takes_a_form(jobs, dsn, launch):
    port, cookies = free_port(), CookieJar()
    program = launch("-m", "aioqueue", "dashboard", "--port", port, env={"AIOQUEUE_DSN": dsn})
    async with jobs:
        await enqueue(jobs.remote("any", queue="mail"))
        [address] = await until(lambda: re.findall(r"http://\S+", program.output))
        page = await until(lambda: fetch(address, cookies=cookies))
        [token, *_] = re.findall(r'name="token" value="(\w+)"', page)
        fetch(
            f"http://127.0.0.1:{port}/queues/pause", f"queue=mail&token={token}".encode(), cookies
        )
        assert [queue.paused for queue in await jobs.admin.stats()] == [True]


@pytest.fixture
def aioqueue_app():
    return AioQueue()


async def test_the_pytest_plugin(aioqueue_app, job_queue):
    job = await enqueue(aioqueue_app.task(lambda: "ran"))
    await job_queue.run()
    assert await job.result() == "ran"
