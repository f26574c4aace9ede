"""Which servers are accepted, and which refusals are waited out."""

import asyncio
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

import asyncpg
import pytest

from aioqueue import AioQueue, ConfigError, DatabaseUnavailableError, EnqueueError, enqueue
from aioqueue._store import sql
from aioqueue._store.connection.connector import Connector
from tests.support.pgbouncer import running_pgbouncer
from tests.support.server import running_server


def message(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


@asynccontextmanager
async def refusing_proxy(state, words, at_login):
    """Yields its DSN. It refuses the login, or else the first statement."""

    async def serve(reader, writer):
        with suppress(OSError):
            await reader.read(2**16)
            if not at_login:
                writer.write(message(b"R", bytes(4)) + message(b"K", bytes(8)))
                writer.write(message(b"S", b"server_version\x0017.0\0") + message(b"Z", b"I"))
                await reader.read(2**16)
            writer.write(message(b"E", f"SFATAL\0VFATAL\0C{state}\0M{words}\0\0".encode()))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        yield f"postgresql://me@127.0.0.1:{port}/db?sslmode=disable"


@pytest.mark.parametrize("at_login", [True, False])
@pytest.mark.parametrize(
    ("state", "words", "error"),
    [
        ("XX000", "Max client connections reached", DatabaseUnavailableError),
        ("XX000", "Couldn't connect to compute node", DatabaseUnavailableError),
        ("08P01", "no more connections allowed", DatabaseUnavailableError),
        ("53200", "out of memory", DatabaseUnavailableError),
        ("55000", "database is not currently accepting connections", DatabaseUnavailableError),
        ("XX000", "Tenant or user not found", ConfigError),
        ("XX000", "password authentication failed for user 'me'", ConfigError),
    ],
)
async def test_a_busy_proxy_is_an_outage_and_a_wrong_login_is_not(state, words, error, at_login):
    async with refusing_proxy(state, words, at_login) as dsn:
        with pytest.raises(error, match=words):
            await AioQueue(dsn).migrate()


@pytest.mark.parametrize("method", ["md5", "scram-sha-256"])
@pytest.mark.parametrize(
    ("login", "path", "cause"),
    [
        ("postgres:wrong", "postgres", "authentication failed"),
        ("postgres", "postgres", "authentication failed"),
        ("nobody:right", "postgres", "authentication failed|no such user"),
        ("postgres:right", "absent", "does not exist"),
        ("postgres:right", "postgres?jit=off", "unsupported startup parameter"),
    ],
)
async def test_a_wrong_login_through_pgbouncer(server, method, login, path, cause):
    async with running_pgbouncer(server.port, password="right", auth_type=method) as port:
        with pytest.raises(ConfigError, match=cause):
            await AioQueue(f"postgresql://{login}@127.0.0.1:{port}/{path}").migrate()


async def test_an_absent_socket_is_an_outage(tmp_path):
    with pytest.raises(DatabaseUnavailableError):
        await AioQueue(f"host={tmp_path} user=me").migrate()


async def test_a_name_is_looked_up_while_jobs_fill_the_default_executor(dsn):
    loop, release = asyncio.get_running_loop(), threading.Event()
    loop.set_default_executor(ThreadPoolExecutor(1))
    blocker = loop.run_in_executor(None, release.wait)
    try:
        async with AioQueue(dsn.replace("127.0.0.1", "localhost"), database_timeout=4) as jobs:
            assert await jobs.admin.processes() == []
    finally:
        release.set()
        await blocker


async def test_only_utf8_is_accepted(server, db):
    await db.execute("CREATE DATABASE bytes TEMPLATE template0 ENCODING 'SQL_ASCII'")
    try:
        with pytest.raises(ConfigError, match="SQL_ASCII, not UTF8"):
            await AioQueue(server.dsn("bytes")).migrate()
    finally:
        await db.execute("DROP DATABASE bytes WITH (FORCE)")


async def test_every_time_limit_on_a_statement_is_turned_off(dsn, db):
    limits = (
        "SELECT name, setting FROM pg_settings WHERE name ~ '^(statement|lock|transaction)_timeout'"
    )
    names = [name for name, _ in await db.fetch(limits)]
    for name in names:
        await db.execute(f"ALTER DATABASE {dsn.rpartition('/')[2]} SET {name} = '1min'")
    connection = await Connector(dsn, "aioqueue", 10).connect()
    assert dict(await connection.fetch(limits)) == dict.fromkeys(names, "0")
    await connection.close()


@pytest.fixture
async def read_only_dsn(dsn, db):
    await db.execute(
        f"ALTER DATABASE {dsn.rpartition('/')[2]} SET default_transaction_read_only = on"
    )
    return dsn


async def test_a_read_only_server_can_be_inspected_and_stores_nothing(read_only_dsn):
    jobs = AioQueue(read_only_dsn, database_timeout=1)
    task = jobs.task(lambda: None)
    async with jobs:
        assert await jobs.admin.processes() == []
        with pytest.raises(EnqueueError, match=r"was not stored.*read-only"):
            await enqueue(task)


async def test_read_write_passes_over_a_read_only_server(server, read_only_dsn):
    name = read_only_dsn.rpartition("/")[2]
    with running_server(fsync="off") as other:
        connection = await Connector(other.dsn(), "aioqueue", 10).connect()
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.close()
        hosts = f"127.0.0.1:{server.port},127.0.0.1:{other.port}"
        dsn = f"postgresql://postgres@{hosts}/{name}?target_session_attrs=read-write"
        connection = await Connector(dsn, "aioqueue", 10).connect()
        assert await connection.fetchval("SELECT inet_server_port()") == other.port
        await connection.close()


async def test_no_query_makes_the_driver_look_a_type_up(jobs, db):
    """That is slow, and can leave a pooler's session with `jit` off."""
    await db.execute(sql.query("install_time_skipping", "aioqueue"))
    statements = {}
    for path in (sql.ROOT / "queries").glob("*.sql"):
        with suppress(asyncpg.PostgresSyntaxError):  # a script, which takes and returns nothing
            statements[path.stem] = await db.prepare(sql.query(path.stem, "aioqueue"))
    unknown_types = {
        (name, kind.name)
        for name, statement in statements.items()
        for kind in (
            *statement.get_parameters(),
            *(each.type for each in statement.get_attributes()),
        )
        if kind.kind != "scalar" and kind.name != "text[]"
    }
    assert "exchange_jobs" in statements
    assert unknown_types == set()
