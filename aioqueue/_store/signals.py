"""The signals between processes, and the session that hears them."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

import asyncpg

from aioqueue._store import sql
from aioqueue._store.connection import failures
from aioqueue._store.connection.connector import Connection, Connector
from aioqueue._store.connection.database import Database

_PROBE_TIME = 2.0


class SharedSession(Exception):
    """A pooler hands the session to other clients between transactions."""


class CannotListen(Exception):
    """LISTEN was refused, or heard nothing."""


async def notify(
    database: Database, payload: str | None, transactions: Sequence[int], *, is_due: bool
) -> list[int]:
    """Returns which of the transactions have ended. Sends the payload if any has, or it is due."""
    channel, watched = _channel(database.schema), sql.numbers(transactions)
    try:
        ended = await database.fetch_value("notify_processes", channel, payload, watched, is_due)
    except asyncpg.PostgresError:  # such as a full queue of notifications; polling covers it
        return []
    return sql.read_numbers(ended)


@asynccontextmanager
async def presence(
    connector: Connector,
    database: Database,
    process_id: int,
    on_message: Callable[[str], None] | None,
) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    """A session that listens for messages and, if it is direct, shows that the process lives.

    A proxy could keep the session, and so the lock, long after the process's machine has gone.
    Yields a function that waits a while and then checks the session.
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
        connection.add_termination_listener(lambda _: closed.set())
        if not connector.pooled:
            await connection.execute(sql.query("show_presence", database.schema), process_id)
        elif not on_message or (connector.dsn and connector.dsn.says_pooled):
            raise SharedSession
        else:
            await _probe(connection, database)
        if on_message:
            await connection.add_listener(
                _channel(database.schema), lambda *sent: on_message(str(sent[-1]))
            )
        yield watch
    except failures.CONNECTION_ERRORS as error:
        raise failures.outage(error) from error
    except asyncpg.PostgresError as error:
        if failures.is_shortage(error):
            raise failures.outage(error) from error
        raise CannotListen(str(error)) from error
    finally:
        connection.terminate()


async def _probe(connection: Connection, database: Database) -> None:
    """Raises unless the connection, while idle, hears what another one sends."""
    # Most transaction poolers show themselves here, before a LISTEN is left on a shared session.
    query = sql.query("get_backend", database.schema)
    backend = await connection.fetchval(query)
    for _ in range(3):
        if await connection.fetchval(query) != backend:
            raise SharedSession
        if await database.fetch_value("get_backend") == backend:
            raise SharedSession

    channel, heard = f"aioqueue_probe_{secrets.token_hex(8)}", asyncio.Event()

    def hear(*_: object) -> None:
        heard.set()

    await connection.add_listener(channel, hear)
    await database.fetch("notify_processes", channel, "", sql.numbers(()), True)
    with suppress(TimeoutError):
        await asyncio.wait_for(heard.wait(), _PROBE_TIME)
    was_heard = heard.is_set()  # the next statement could pick it up from a shared session
    await connection.remove_listener(channel, hear)
    if not was_heard:
        raise CannotListen("a test notification did not arrive")


def _channel(schema: str) -> str:
    return f"aioqueue_{hashlib.sha256(schema.encode()).hexdigest()[:16]}"
