"""Runs the named queries on a pool, within a time limit."""

import asyncio
from typing import Any

import asyncpg

from aioqueue._store import sql
from aioqueue._store.connection import failures
from aioqueue._store.connection.connector import Connection, Connector
from aioqueue._store.connection.pool import Pool

Row = Any
"""An asyncpg record."""


class Database:
    """Raises DatabaseUnavailableError for whatever time or another connection might cure.

    That error has a `__cause__` only if the statement may have committed.
    """

    def __init__(self, connector: Connector, schema: str, size: int, timeout: float) -> None:
        self.connector = connector
        self.schema = schema
        self.timeout = timeout
        self._pool = Pool(connector.connect, size)

    async def close(self) -> None:
        await self._pool.close()

    async def fetch(self, name: str, *arguments: object, timeout: float | None = None) -> list[Row]:
        query = sql.query(name, self.schema)
        connection = self._pool.take_idle() or await self._pool.wait()
        try:
            if not self.connector.needs_transactions:
                return await connection.fetch(query, *arguments, timeout=timeout)
            return await self._fetch_read_committed(connection, query, arguments, timeout)
        except asyncio.CancelledError:
            connection.terminate()  # its next user would wait for a peer that may never answer
            raise
        except failures.CONNECTION_ERRORS as error:
            connection.terminate()
            if isinstance(error, ValueError):  # asyncpg could not bind an argument
                raise
            if isinstance(error, TimeoutError):
                # What silenced one connection has most likely silenced its neighbours.
                self._pool.terminate_connections()
            raise failures.outage(error) from failures.doubt(error)
        except asyncpg.PostgresError as error:
            if not failures.is_shortage(error):
                raise
            raise failures.outage(error) from failures.doubt(error)
        except AttributeError as error:
            # What asyncpg raises if it is terminated between preparing and executing.
            if not connection.is_closed():
                raise
            raise failures.outage(ConnectionError("the connection was closed")) from error
        finally:
            self._pool.release(connection)

    async def fetch_value(self, name: str, *arguments: object, timeout: float | None = None) -> Any:
        rows = await self.fetch(name, *arguments, timeout=timeout)
        return rows[0][0] if rows else None

    async def _fetch_read_committed(
        self,
        connection: Connection,
        query: str,
        arguments: tuple[object, ...],
        timeout: float | None,
    ) -> list[Row]:
        await connection.execute(sql.query("begin_read_committed", self.schema))
        try:
            rows: list[Row] = await connection.fetch(query, *arguments, timeout=timeout)
        except asyncpg.PostgresError:
            await connection.execute("ROLLBACK")
            raise
        await connection.execute("COMMIT")
        return rows
