"""Settings that come late, or in another library's types."""

import inspect
import threading
from urllib.parse import quote

import pydantic
import pytest
import sqlalchemy

from aioqueue import (
    AioQueue,
    ConfigError,
    DatabaseUnavailableError,
    Retry,
    Worker,
    current_job,
    enqueue,
)
from aioqueue._core.settings import Changes
from aioqueue._store.connection.dsn import parse
from aioqueue.testing import sandbox
from tests.conftest import execute
from tests.support.server import running_server
from tests.support.waiting import reaches

PASSWORD = "p@ss/w+rd %41?x=#:"


def test_configure_takes_every_argument_of_the_app():
    assert Changes.__annotations__.keys() == inspect.signature(AioQueue).parameters.keys()


async def test_a_factory_configures_tasks_that_are_already_declared(dsn):
    jobs = AioQueue()

    def flaky() -> int:
        assert current_job().attempt == 2
        return 2

    early, own = jobs.task(flaky, name="early"), jobs.task(flaky, name="own", retry=[])
    jobs.configure(dsn=dsn, retry=Retry(wait=0))
    jobs.configure(workers=[Worker(concurrency=3)])
    late = jobs.task(flaky, name="late")
    async with jobs.running():
        assert [await (await enqueue(task)).result(30) for task in (early, late)] == [2, 2]
        await reaches(await enqueue(own), "failed")
        assert [each.concurrency for each in await jobs.admin.processes()] == [3]


async def test_a_connected_app_cannot_be_configured(jobs):
    async with jobs:
        with pytest.raises(ConfigError, match="before the app connects"):
            jobs.configure(pool_size=2)
    jobs.configure(pool_size=2)
    assert jobs.settings.pool_size == 2


def test_prune_after_follows_the_heartbeat_unless_it_was_given():
    for given, expected in [(None, 20), (16, 16)]:
        jobs = AioQueue(prune_after=given)
        jobs.configure(heartbeat_interval=5)
        assert jobs.settings.prune_after == expected


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pool_sise": 2}, "Did you mean 'pool_size'"),
        ({"retry": 3}, "Retry"),
        ({"dsn": b"postgresql://me:hunter2@db"}, "not a bytes"),
        ({"password": "hunter2"}, "goes in the DSN"),
        ({"password": lambda host: ""}, "without parameters"),
    ],
)
def test_a_refused_change_changes_nothing(changes, cause):
    jobs = AioQueue()
    with pytest.raises(ConfigError, match=cause) as refusal:
        jobs.configure(schema="other", **changes)
    assert jobs.settings == AioQueue().settings
    assert "hunter2" not in str(refusal.value)


async def test_a_factory_cannot_lead_a_test_to_the_real_database(server, jobs):
    task = jobs.task(lambda: "ran")
    before = jobs.settings
    async with sandbox(jobs, server.dsn()) as job_queue:
        jobs.configure(dsn="embedded:", schema="real", workers=[], shutdown_timeout=1)
        assert (jobs.settings.schema, jobs.settings.shutdown_timeout) == ("aioqueue", 1)
        assert parse(jobs.settings.dsn).url() == job_queue.dsn
        job = await enqueue(task)
        await job_queue.run()
        assert await job.result(0) == "ran"
    assert jobs.settings == before


URL = f"postgresql+asyncpg://me:{quote(PASSWORD, safe='')}@db:5433/shop?application_name=a%20b%2Bc"


@pytest.mark.parametrize(
    "dsn",
    [
        pydantic.PostgresDsn(URL),
        pydantic.AnyUrl(URL),
        pydantic.SecretStr(URL),
        pydantic.Secret(pydantic.PostgresDsn(URL)),
        sqlalchemy.make_url(URL),
        sqlalchemy.URL.create(
            "postgresql+psycopg", "me", PASSWORD, "db", 5433, "shop", {"application_name": "a b+c"}
        ),
    ],
    ids=lambda dsn: type(dsn).__name__,
)
def test_other_libraries_urls_are_read_like_their_text(dsn):
    settings = AioQueue(dsn, listen_dsn=dsn).settings
    assert parse(settings.dsn) == parse(settings.listen_dsn) == parse(URL)
    assert parse(settings.dsn).options["password"] == PASSWORD


@pytest.fixture(scope="module")
def guarded():
    """A server on which the user `app` needs a password."""
    with running_server(fsync="off") as server:
        rules = server.cluster.data / "pg_hba.conf"
        rules.write_text("host all app 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
        server.stop()
        server.start()
        yield server


@pytest.fixture
async def app_dsn(guarded):
    await execute(guarded.dsn(), "CREATE ROLE app SUPERUSER LOGIN PASSWORD 'first'")
    yield guarded.dsn(user="app:stale")
    await execute(guarded.dsn(), "DROP OWNED BY app CASCADE; DROP ROLE app")


@pytest.mark.parametrize("is_async", [False, True])
async def test_each_new_connection_asks_for_the_password(guarded, app_dsn, is_async):
    token = "first"

    def plain():
        assert threading.current_thread() is not threading.main_thread()
        return token

    async def awaited():
        return pydantic.SecretStr(token)

    jobs = AioQueue(app_dsn, password=awaited if is_async else plain)
    task = jobs.task(lambda: "ran")
    await jobs.migrate()
    async with jobs.running():
        token = "second"
        await execute(guarded.dsn(), "ALTER ROLE app PASSWORD 'second'")
        await execute(
            guarded.dsn(),
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'app'",
        )
        assert await (await enqueue(task)).result(30) == "ran"
        assert "first" not in jobs.dsn and "second" not in jobs.dsn


async def test_a_failing_password_function_is_an_outage(app_dsn):
    answers = []

    def password():
        return answers.pop()

    jobs = AioQueue(app_dsn, password=password)
    with pytest.raises(DatabaseUnavailableError, match="password function failed: IndexError"):
        await jobs.migrate()
    answers += [None]
    with pytest.raises(ConfigError, match="must return a string, not a NoneType"):
        await jobs.migrate()
    answers += ["hunter2"]
    with pytest.raises(ConfigError, match="authentication failed") as refusal:
        await jobs.migrate()
    assert "hunter2" not in str(refusal.value)


async def test_a_password_function_that_hangs_is_given_up_on(app_dsn):
    release = threading.Event()
    try:
        with pytest.raises(DatabaseUnavailableError, match="no answer in time"):
            await AioQueue(app_dsn, password=release.wait, database_timeout=0.2).migrate()
    finally:
        release.set()


async def test_schedules_are_filtered_and_paged(jobs):
    async def keys(**terms):
        return [each.key for each in await jobs.admin.schedules(**terms)]

    async with jobs:
        for key in ("a 1", "a 2", "a 3", "a%", "ab", "ba 1"):
            task = jobs.remote("other" if key == "a 2" else "report")
            await jobs.admin.schedule(key, 3600, task.prepare())
        assert len(await keys()) == 6
        assert await keys(prefix="a%") == ["a%"]
        assert await keys(prefix="a ", limit=2) == ["a 1", "a 2"]
        assert await keys(prefix="a ", limit=2, after="a 2") == ["a 3"]
        assert await keys(prefix="a ", task="report") == ["a 1", "a 3"]
        for bad in ({"limit": 0}, {"prefix": "\0"}, {"after": 7}, {"task": ""}):
            with pytest.raises(ConfigError, match=next(iter(bad))):
                await keys(**bad)
