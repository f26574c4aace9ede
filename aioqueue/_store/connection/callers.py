"""Runs a query on a caller's own connection, inside its transaction.

No driver is imported here: a caller who passes one's connection has already imported it.
"""

import re
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import asyncpg

from aioqueue._core.errors import EnqueueError


def _is(connection: object, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and any(isinstance(connection, getattr(loaded, c)) for c in classes)


async def fetch_row(connection: Any, query: str, arguments: Sequence[object]) -> Sequence[Any]:
    if isinstance(connection, asyncpg.Connection):  # true of a pool's proxies as well
        [row] = await connection.fetch(query, *arguments)
        return tuple(row)
    if _is(
        connection,
        "sqlalchemy.ext.asyncio",
        "AsyncSession",
        "AsyncConnection",
        "async_scoped_session",
    ):
        # Through SQLAlchemy, not the driver under it, which may not have been sent BEGIN yet.
        return tuple((await connection.execute(_sqlalchemy(query), _by_name(arguments))).one())
    if _is(connection, "psycopg", "AsyncConnection"):
        psycopg = sys.modules["psycopg"]
        async with psycopg.AsyncCursor(connection, row_factory=psycopg.rows.tuple_row) as cursor:
            await cursor.execute(_psycopg(query), _by_name(arguments))
            return tuple(await cursor.fetchone())
    raise EnqueueError(
        "conn must be an asyncpg connection, a SQLAlchemy AsyncSession or AsyncConnection, or a "
        f"psycopg AsyncConnection, not {_kind(connection)}. enqueue_sync takes the sync ones."
    )


def fetch_row_sync(connection: Any, query: str, arguments: Sequence[object]) -> Sequence[Any]:
    if _is(connection, "sqlalchemy.orm", "Session", "scoped_session") or _is(
        connection, "sqlalchemy.engine", "Connection"
    ):
        return tuple(connection.execute(_sqlalchemy(query), _by_name(arguments)).one())
    if _is(connection, "psycopg", "Connection"):
        psycopg = sys.modules["psycopg"]
        with psycopg.Cursor(connection, row_factory=psycopg.rows.tuple_row) as cursor:
            return tuple(cursor.execute(_psycopg(query), _by_name(arguments)).fetchone())
    if _is(connection, "django.utils.connection", "ConnectionProxy") or _is(
        connection, "django.db.backends.base.base", "BaseDatabaseWrapper"
    ):
        if connection.vendor != "postgresql":
            raise EnqueueError(f"conn must lead to PostgreSQL, not to {connection.display_name}")
        with connection.cursor() as cursor:
            cursor.execute(_psycopg(query), _by_name(arguments))
            return tuple(cursor.fetchone())
    raise EnqueueError(
        "For enqueue_sync, conn must be a SQLAlchemy Session or Connection, a psycopg "
        f"Connection or a Django connection, not {_kind(connection)}"
    )


def commits_at_once(connection: Any) -> bool:
    """Whether it is outside a transaction, and its next statement would not begin one."""
    if isinstance(connection, asyncpg.Connection):
        return not connection.is_in_transaction()
    if _is(connection, "psycopg", "Connection", "AsyncConnection"):
        return bool(connection.autocommit and connection.info.transaction_status.name == "IDLE")
    return hasattr(connection, "get_autocommit") and bool(connection.get_autocommit())


def _kind(connection: object) -> str:
    return f"a {type(connection).__module__}.{type(connection).__name__}"


def _by_name(arguments: Sequence[object]) -> dict[str, object]:
    return {f"p{number}": value for number, value in enumerate(arguments, 1)}


@cache
def _sqlalchemy(query: str) -> object:
    return sys.modules["sqlalchemy"].text(re.sub(r"\$(\d+)", r"(:p\1)", query))


@cache
def _psycopg(query: str) -> str:
    return re.sub(r"\$(\d+)", r"%(p\1)s", query)
