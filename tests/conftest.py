import asyncio
import itertools

import asyncpg
import pytest

from aioqueue import AioQueue
from tests.support.programs import Program
from tests.support.server import running_server

_database_numbers = itertools.count()


async def execute(dsn, statement):
    connection = await asyncpg.connect(dsn)
    try:
        await connection.execute(statement)
    finally:
        await connection.close()


@pytest.fixture(scope="session")
def server():
    """Shared by the tests. One that stops or crashes a server starts its own."""
    with running_server(fsync="off", max_connections=200, max_prepared_transactions=2) as server:
        asyncio.run(execute(server.dsn(), "CREATE DATABASE migrated"))
        asyncio.run(AioQueue(server.dsn("migrated")).migrate())
        yield server


async def cloned(server, template):
    name = f"test_{next(_database_numbers)}"
    await execute(server.dsn(), f"CREATE DATABASE {name} TEMPLATE {template}")
    return name


@pytest.fixture
async def dsn(server):
    """A migrated database of the test's own."""
    name = await cloned(server, "migrated")
    yield server.dsn(name)
    await execute(server.dsn(), f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
async def blank_dsn(server):
    name = await cloned(server, "template0")
    yield server.dsn(name)
    await execute(server.dsn(), f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def jobs(dsn):
    return AioQueue(dsn)


@pytest.fixture
async def connect(dsn):
    """Opens plain connections to the test's database."""
    opened = []

    async def connect():
        opened.append(await asyncpg.connect(dsn))
        return opened[-1]

    yield connect
    for connection in opened:
        connection.terminate()


@pytest.fixture
async def db(connect):
    return await connect()


@pytest.fixture
def launch():
    """Starts programs, and kills those still running when the test ends."""
    programs = []

    def launch(*arguments, **options):
        programs.append(Program(*arguments, **options))
        return programs[-1]

    yield launch
    for program in programs:
        program.close()
