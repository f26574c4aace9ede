"""Connections for setting a trial up and checking it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

HOST = "127.0.0.1"


def dsn_for(port: int, database: str) -> str:
    return f"postgresql://postgres@{HOST}:{port}/{database}"


@asynccontextmanager
async def connected(dsn: str) -> AsyncIterator[asyncpg.Connection]:
    connection = await asyncpg.connect(dsn)
    # Compiling a check can take far longer than running it.
    await connection.execute("SET jit = off")
    try:
        yield connection
    finally:
        await connection.close()


async def open_pool(dsn: str, size: int) -> asyncpg.Pool:
    return await asyncpg.create_pool(dsn, min_size=size, max_size=size, reset=_keep_session)


async def _keep_session(connection: asyncpg.Connection) -> None:
    """Stands in for the pool's reset query, which would double the cost of a small statement."""


@asynccontextmanager
async def old_snapshot(dsn: str) -> AsyncIterator[None]:
    """An open snapshot, such as a report's or a backup's, keeps every dead row in place."""
    async with connected(dsn) as reader, reader.transaction(isolation="repeatable_read"):
        await reader.execute("SELECT 1")  # the first statement takes the snapshot
        yield


async def settle(database: asyncpg.Connection) -> None:
    """Gives the planner statistics and flushes the set-up's writes, so that neither is timed."""
    await database.execute("ANALYZE")
    await database.execute("CHECKPOINT")


async def wal_position(database: asyncpg.Connection) -> float:
    return await database.fetchval("SELECT (pg_current_wal_insert_lsn() - '0/0')::float8")
