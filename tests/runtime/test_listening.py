"""The session for listening: refused by the server, or behind a proxy."""

from contextlib import asynccontextmanager

import pytest
from structlog.testing import capture_logs

from aioqueue import AioQueue, ConfigError, Worker, enqueue
from aioqueue._runtime.roles.listener import Listener
from tests.support.pgbouncer import running_pgbouncer
from tests.support.server import free_port
from tests.support.waiting import until

SESSIONS = """
    SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE usename = $1 AND locktype = 'advisory'
"""


@pytest.fixture
async def user(server, dsn, db):
    """A role that has to give its password, which is "right"."""
    name = "listener_" + dsn.rpartition("/")[2]
    await db.execute(f"CREATE ROLE {name} LOGIN SUPERUSER PASSWORD 'right'")
    rules = server.cluster.data / "pg_hba.conf"
    rules.write_text(f"host all {name} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
    loaded_at = await db.fetchval("SELECT pg_conf_load_time()")
    await db.execute("SELECT pg_reload_conf()")
    await until(lambda: db.fetchval("SELECT pg_conf_load_time() > $1", loaded_at))
    return name


async def test_a_wrong_password_is_raised_at_the_start(dsn, user):
    jobs = AioQueue(dsn, listen_dsn=dsn.replace("postgres@", f"{user}:wrong@"))
    with pytest.raises(ConfigError, match=r"listen_dsn.*password authentication failed"):
        async with jobs.running():
            pass


async def test_an_unreachable_address_is_left_to_polling(dsn):
    jobs = AioQueue(dsn, listen_dsn=f"postgresql://postgres@127.0.0.1:{free_port()}/db")
    task = jobs.task(lambda: "polled")
    async with jobs.running():
        assert await (await enqueue(task)).result(30) == "polled"
        assert jobs.health().ready


async def test_a_later_refusal_warns_once_and_polling_goes_on(dsn, db, user, monkeypatch):
    polls, poll = [], Listener.poll
    monkeypatch.setattr(Listener, "poll", lambda self: polls.append(1) or poll(self))
    listen_dsn = dsn.replace("postgres@", f"{user}:right@")
    jobs = AioQueue(dsn, listen_dsn=listen_dsn, heartbeat_interval=0.1, prune_after=60)
    task = jobs.task(lambda: "polled")
    async with jobs.running():
        session = await until(lambda: db.fetchval(SESSIONS, user))
        with capture_logs() as lines:
            await db.execute(f"ALTER ROLE {user} PASSWORD 'changed'")
            await db.execute("SELECT pg_terminate_backend($1)", session)
            await until(lambda: len(polls) > 4)
            assert await (await enqueue(task)).result(30) == "polled"
        warnings = [line for line in lines if line["log_level"] == "warning"]
        # At this heartbeat, the watchdog speaks up about any pause of 50 ms.
        [warning] = [line for line in warnings if line["event"] != "the event loop is blocked"]
        assert "not listening" in warning["event"]
        assert "password authentication failed" in warning["reason"]
        assert jobs.health().ready

        await db.execute(f"ALTER ROLE {user} PASSWORD 'right'")
        await until(lambda: db.fetchval(SESSIONS, user))


@asynccontextmanager
async def pooled(server, dsn, **settings):
    async with running_pgbouncer(server.port, **settings) as port:
        yield dsn.replace(str(server.port), str(port))


@pytest.mark.parametrize("setting", ["dsn", "listen_dsn"])
async def test_a_proxy_that_keeps_sessions_is_listened_through(server, dsn, db, setting):
    listening = (
        "SELECT count(*) FROM pg_stat_activity WHERE query ~ '^(LISTEN \"aioqueue_[^p]|SELECT$)'"
    )
    async with pooled(server, dsn, pool_mode="session", default_pool_size=20) as proxied:
        worker = AioQueue(**{"dsn": dsn, setting: proxied}, workers=[Worker(polling_interval=3600)])
        producer = AioQueue(dsn)
        _, task = (app.task(name="answer")(lambda: "heard") for app in (worker, producer))
        async with worker.running(), producer:
            await until(lambda: db.fetchval(listening))
            for _ in range(3):  # the first may be found by the look that follows LISTEN
                assert await (await enqueue(task)).result(10) == "heard"


@pytest.mark.parametrize("in_turn", [0, 1])
async def test_a_transaction_pooler_is_found_out(server, dsn, in_turn):
    async with pooled(server, dsn, server_round_robin=in_turn) as proxied:
        jobs = AioQueue(proxied)
        task = jobs.task(lambda: "polled")
        with capture_logs() as lines:
            async with jobs.running():
                await until(lambda: any("polling" in line["event"] for line in lines))
                assert await (await enqueue(task)).result(30) == "polled"


async def test_a_session_that_hears_nothing_is_not_trusted(server, dsn):
    async with pooled(server, server.dsn(), pool_mode="session") as another_database:
        jobs = AioQueue(dsn, listen_dsn=another_database)
        jobs.task(lambda: None)
        with capture_logs() as lines:
            async with jobs.running():
                await until(lambda: any("did not arrive" in str(line) for line in lines))
