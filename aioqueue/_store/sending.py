"""Stores the signals that jobs wait for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from aioqueue._store import sql
from aioqueue._store.connection import callers
from aioqueue._store.connection.database import Database
from aioqueue._store.submissions import explained, extra_time


class NewSignal(NamedTuple):
    name: str
    key: str
    value: str
    keep: float


async def send(database: Database, signals: Sequence[NewSignal], token: str) -> None:
    """Also resumes the jobs that wait for them. Repeated with the same token, it sends nothing."""
    size = sum(len(signal.value) for signal in signals)
    timeout = database.timeout / 2 + extra_time(len(signals), size)
    await database.fetch("submit_signals", token, *_columns(signals), len(signals), timeout=timeout)


async def send_on(connection: Any, schema: str, signal: NewSignal) -> int:
    """Returns the caller's transaction."""
    with explained(schema):
        query = sql.query("submit_signals_in_transaction", schema)
        return int((await callers.fetch_row(connection, query, _columns([signal])))[1])


def send_on_sync(connection: Any, schema: str, signal: NewSignal) -> int:
    with explained(schema):
        query = sql.query("submit_signals_in_transaction", schema)
        return int(callers.fetch_row_sync(connection, query, _columns([signal]))[1])


def _columns(signals: Sequence[NewSignal]) -> list[str]:
    return [sql.texts(map(str, column)) for column in zip(*signals, strict=True)]
