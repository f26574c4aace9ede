"""The register of processes, and the signals between them."""

import asyncio
import hashlib
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aioqueue._core.errors import DatabaseUnavailableError
from aioqueue._core.settings import Settings
from aioqueue._store import sql
from aioqueue._store.connection.connector import CONNECTION_ERRORS, Connector, describe
from aioqueue._store.connection.database import Database
from aioqueue._tasks.declarations import Declarations


@dataclass
class Activity:
    """What a process has done since it last said so."""

    started: int = 0
    finished: int = 0
    errored: int = 0
    seconds_waited: float = 0


async def register(
    database: Database,
    settings: Settings,
    instance: str,
    roles: Sequence[str],
    declarations: Declarations,
) -> int:
    workers = settings.workers if "worker" in roles else ()
    process_id = await database.fetch_value(
        "register_process",
        settings.prune_after,
        settings.stall_timeout,
        os.getpid(),
        sum(worker.concurrency for worker in workers),
        socket.gethostname(),
        instance,
        roles,
        [queue for worker in workers for queue in worker.queues],
        list(declarations.schedules) if "scheduler" in roles else [],
        list(declarations.tasks) if workers else [],
    )
    return int(process_id)


async def beat(database: Database, process_id: int, instance: str, stalled_for: float = 0) -> bool:
    """Returns whether the process is still registered."""
    is_direct = database.connector.pooled is False
    return bool(await database.fetch("beat_heart", process_id, stalled_for, is_direct, instance))


async def record_activity(database: Database, process_id: int, activity: Activity) -> None:
    await database.fetch("record_activity", process_id, *vars(activity).values())


async def prune(database: Database, process_id: int) -> list[Any]:
    return await database.fetch("prune_processes", process_id)


async def with_instance(database: Database, instance: str) -> list[int]:
    return [row[0] for row in await database.fetch("find_instance", instance)]


async def with_workers(database: Database) -> set[int]:
    return {row[0] for row in await database.fetch("list_workers")}


async def deregister(database: Database, process_id: int) -> None:
    await database.fetch("deregister_process", process_id)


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
