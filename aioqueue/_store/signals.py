"""The signals between processes, and the session that hears them."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from aioqueue._core.errors import DatabaseUnavailableError
from aioqueue._store import sql
from aioqueue._store.connection.connector import CONNECTION_ERRORS, Connector, describe
from aioqueue._store.connection.database import Database


async def notify(database: Database, payload: str | None, transactions: Sequence[int]) -> set[int]:
    """Sends the payload, if any. Returns which of the transactions are still open."""
    rows = await database.fetch(
        "notify_processes", _channel(database.schema), payload, sql.integers(transactions)
    )
    return {row[0] for row in rows}


@asynccontextmanager
async def presence(
    connector: Connector, schema: str, process_id: int, on_message: Callable[[str], None] | None
) -> AsyncIterator[Callable[[float], Awaitable[None]] | None]:
    """A session that shows that the process lives, and that listens for messages.

    Yields a function that waits a while and then checks the session, or None behind a pooler,
    where locks and LISTEN would land on other clients' sessions.
    """
    connection = await connector.connect()
    closed = asyncio.Event()

    async def watch(seconds: float) -> None:
        try:
            await asyncio.wait_for(closed.wait(), seconds)
        except TimeoutError:
            await connection.execute("SELECT")
        else:
            raise ConnectionError("the server closed the session")

    try:
        if not connector.pooled:
            connection.add_termination_listener(lambda _: closed.set())
            await connection.execute(sql.query("show_presence", schema), process_id)
            if on_message:
                await connection.add_listener(
                    _channel(schema), lambda *sent: on_message(str(sent[-1]))
                )
        yield None if connector.pooled else watch
    except CONNECTION_ERRORS as error:
        raise DatabaseUnavailableError(f"Lost PostgreSQL: {describe(error)}") from error
    finally:
        connection.terminate()


def _channel(schema: str) -> str:
    return f"aioqueue_{hashlib.sha256(schema.encode()).hexdigest()[:16]}"
