"""The one PostgreSQL that every system runs on.

Only the main process may import this: the tests' server uses private modules of the checkout's
aioqueue, which a process that runs the release does not have.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from benchmarks.database import connected, dsn_for
from tests.support.server import running_server

SETTINGS = {
    "fsync": "on",
    "synchronous_commit": "on",
    "max_connections": 300,
    "shared_buffers": "1GB",
    # Large enough that no checkpoint lands on one system's turn by chance.
    "max_wal_size": "8GB",
    # Loaded but idle; the scenario that counts statements turns it on for its own database.
    "shared_preload_libraries": "pg_stat_statements",
    "compute_query_id": "off",
}
REPORTED = ("server_version", "fsync", "synchronous_commit", "shared_buffers", "max_wal_size")


@contextmanager
def postgres() -> Iterator[int]:
    """Runs a new server and gives its port."""
    with running_server(**SETTINGS) as server:
        yield server.port


async def describe(port: int) -> str:
    async with connected(dsn_for(port, "postgres")) as admin:
        return ", ".join([f"{name}={await admin.fetchval(f'SHOW {name}')}" for name in REPORTED])


async def create_database(port: int, name: str, template: str = "template1") -> str:
    async with connected(dsn_for(port, "postgres")) as admin:
        await admin.execute(f'CREATE DATABASE "{name}" TEMPLATE "{template}"')
    return dsn_for(port, name)


@asynccontextmanager
async def fresh_database(port: int, template: str) -> AsyncIterator[str]:
    dsn = await create_database(port, "trial", template)
    try:
        yield dsn
    finally:
        async with connected(dsn_for(port, "postgres")) as admin:
            await admin.execute("DROP DATABASE trial WITH (FORCE)")
