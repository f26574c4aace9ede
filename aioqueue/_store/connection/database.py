"""Runs the named queries on a pool, within a time limit."""

import asyncio
import time
from typing import Any
from weakref import WeakSet

import asyncpg

from aioqueue._core.errors import DatabaseUnavailableError
from aioqueue._store import sql
from aioqueue._store.connection.connector import CONNECTION_ERRORS, Connector, describe

Row = Any
"""An asyncpg record."""

_MOST_WARM = 2
_LONGEST_WARM = 300.0
"""As in the pool. A firewall may have dropped a connection that has been idle for longer."""


class Database:
    """Raises DatabaseUnavailableError for whatever another connection might cure."""

    def __init__(self, connector: Connector, schema: str, size: int, timeout: float) -> None:
        self.connector = connector
        self.schema = schema
        self.timeout = timeout
        self._warm: list[tuple[Any, float]] = []
        self._waiters = 0
        self._connections: WeakSet[Any] = WeakSet()
        self._pool: Any = asyncpg.create_pool(
            min_size=0, max_size=size, connect=self._connect, reset=_leave_as_it_is
        )

    async def close(self) -> None:
        await self._pool
        self._waiters += 1  # closing waits for every connection
        try:
            async with asyncio.timeout(1):
                while self._warm:
                    await self._pool.release(self._warm.pop()[0])
                await self._pool.close()
        except CONNECTION_ERRORS:
            self._pool.terminate()

    async def fetch(self, name: str, *arguments: object, timeout: float | None = None) -> list[Row]:
        query = sql.query(name, self.schema)
        try:
            connection = self._take_warm() or await self._acquire()
            try:
                if not self.connector.needs_transactions:
                    return await connection.fetch(query, *arguments, timeout=timeout)  # type: ignore[no-any-return]
                return await self._fetch_read_committed(connection, query, arguments, timeout)
            except (*CONNECTION_ERRORS, asyncio.CancelledError):
                # Releasing it would wait for a peer that may never answer.
                _terminate(connection)
                raise
            except AttributeError:
                # What asyncpg raises if it is terminated between preparing and executing.
                if not _is_closed(connection):
                    raise
                raise ConnectionError("the connection was closed") from None
            finally:
                if self._waiters or len(self._warm) == _MOST_WARM or _is_closed(connection):
                    await self._pool.release(connection)
                else:
                    self._warm.append((connection, time.monotonic()))
        except CONNECTION_ERRORS as error:
            if isinstance(error, ValueError):  # asyncpg could not bind an argument
                raise
            if isinstance(error, TimeoutError):
                # What silenced one connection has most likely silenced its neighbours.
                for neighbour in list(self._connections):
                    neighbour.terminate()
            raise DatabaseUnavailableError(f"Lost PostgreSQL: {describe(error)}") from error

    async def fetch_value(self, name: str, *arguments: object, timeout: float | None = None) -> Any:
        rows = await self.fetch(name, *arguments, timeout=timeout)
        return rows[0][0] if rows else None

    def _take_warm(self) -> Any:
        """Going through the pool costs a quarter of a short statement, so the last connections
        used are kept at hand while nobody is waiting for one.
        """
        while self._warm:
            connection, since = self._warm.pop()
            if time.monotonic() - since < _LONGEST_WARM and not _is_closed(connection):
                return connection
            _terminate(connection)
        return None

    async def _acquire(self) -> Any:
        self._waiters += 1
        try:
            await self._pool  # sets it up the first time, without connecting
            return await self._pool.acquire()
        finally:
            self._waiters -= 1

    async def _fetch_read_committed(
        self, connection: Any, query: str, arguments: tuple[object, ...], timeout: float | None
    ) -> list[Row]:
        await connection.execute(sql.query("begin_read_committed", self.schema))
        try:
            rows: list[Row] = await connection.fetch(query, *arguments, timeout=timeout)
        except asyncpg.PostgresError:
            await connection.execute("ROLLBACK")
            raise
        await connection.execute("COMMIT")
        return rows

    async def _connect(self, *_: object, **__: object) -> Any:
        connection = await self.connector.connect()
        self._connections.add(connection)
        return connection


async def _leave_as_it_is(connection: object) -> None:
    """Skips the pool's reset query: nothing but this package uses these connections."""


def _is_closed(connection: Any) -> bool:
    try:
        return bool(connection.is_closed())
    except asyncpg.InterfaceError:
        return True  # and the pool has taken it back


def _terminate(connection: Any) -> None:
    try:
        connection.terminate()
    except asyncpg.InterfaceError:
        return  # it has closed by itself, and the pool has taken it back
