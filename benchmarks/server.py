"""The one PostgreSQL that every system runs on."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import asyncpg

from aioqueue._store.connection.cluster import Cluster
from tests.support.server import free_port

HOST = "127.0.0.1"
SETTINGS = {
    "fsync": "on",
    "synchronous_commit": "on",
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": 300,
    "shared_buffers": "1GB",
    # Large enough that no checkpoint lands on one system's turn by chance.
    "max_wal_size": "8GB",
    # Loaded but idle; the scenario that counts statements turns it on for its own database.
    "shared_preload_libraries": "pg_stat_statements",
    "compute_query_id": "off",
}


def dsn_for(port: int, database: str) -> str:
    return f"postgresql://postgres@{HOST}:{port}/{database}"


@contextmanager
def postgres() -> Iterator[int]:
    """Runs a new server and gives its port."""
    with tempfile.TemporaryDirectory(prefix="aioqueue-bench-") as directory:
        cluster = Cluster(Path(directory))
        cluster.create("postgres", "trust")
        port = free_port()
        try:
            cluster.start({**SETTINGS, "port": port})
            yield port
        finally:
            cluster.stop("immediate")


@asynccontextmanager
async def connected(dsn: str) -> AsyncIterator[asyncpg.Connection]:
    connection = await asyncpg.connect(dsn)
    # Compiling a check can take far longer than running it.
    await connection.execute("SET jit = off")
    try:
        yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def fresh_database(port: int) -> AsyncIterator[str]:
    async with connected(dsn_for(port, "postgres")) as admin:
        await admin.execute("CREATE DATABASE trial")
        try:
            yield dsn_for(port, "trial")
        finally:
            await admin.execute("DROP DATABASE trial WITH (FORCE)")


async def settle(database: asyncpg.Connection) -> None:
    """Gives the planner statistics and flushes the set-up's writes, so that neither is timed."""
    await database.execute("ANALYZE")
    await database.execute("CHECKPOINT")
