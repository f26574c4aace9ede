import asyncio

import asyncpg
import pytest

from tests.conftest import cloned, execute
from tests.upgrades.databases import restore_version_1


@pytest.fixture
async def old_dsn(server):
    """A database as release 0.1.0 left it a minute ago. make_version_1.py says what is in it."""
    name = await cloned(server, "template0")
    await restore_version_1(server.dsn(name))
    yield server.dsn(name)
    await execute(server.dsn(), f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
async def old_db(old_dsn):
    connection = await asyncpg.connect(old_dsn)
    yield connection
    connection.terminate()


@pytest.fixture
async def background():
    """Starts coroutines, and cancels those still running when the test ends."""
    tasks = []

    def start(coroutine):
        tasks.append(asyncio.create_task(coroutine))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
