"""Opens connections: finds the primary among the hosts, and adapts to a pooler."""

import asyncio
import os
import ssl
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread
import asyncpg

from aioqueue._core.errors import ConfigError, DatabaseUnavailableError
from aioqueue._store import sql
from aioqueue._store.connection import forks
from aioqueue._store.connection.dsn import Dsn, parse

if TYPE_CHECKING:
    from aioqueue._store.connection.embedded import EmbeddedServer

CONNECTION_ERRORS = (
    OSError,  # TimeoutError among them
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.TooManyConnectionsError,
    asyncpg.ReadOnlySQLTransactionError,  # the primary has become a standby
    asyncpg.IdleInTransactionSessionTimeoutError,
)


def describe(error: BaseException) -> str:
    return str(error) or ("no answer in time" if isinstance(error, TimeoutError) else repr(error))


class Connector:
    def __init__(self, text: str | None, schema: str, timeout: float) -> None:
        text = (text if text is not None else os.environ.get("AIOQUEUE_DSN", "")).strip()
        if not text:
            raise ConfigError(
                "No database is set. Pass a DSN to AioQueue() or set AIOQUEUE_DSN: "
                "postgresql://user:password@host/database for your server, or embedded:DIRECTORY "
                "for a private one in development."
            )
        self.embedded = _embedded_server(text)
        self.dsn = None if self.embedded else parse(text)
        """For an embedded server, known once it has been joined."""
        self._must_join = self.embedded is not None
        self._schema = schema
        self._timeout = timeout
        self._first_host = 0
        self.pooled: bool | None = None
        self.needs_transactions = False
        """Behind a pooler, only a transaction of its own can set a statement's isolation."""

    async def connect(self) -> "asyncpg.Connection[asyncpg.Record]":
        target = self.dsn if self.dsn and not self._must_join else await self._join_embedded()
        problems = []
        for offset in range(len(target.hosts)):
            index = (self._first_host + offset) % len(target.hosts)
            host, port = target.hosts[index]
            place = f"{host or 'the default host'}:{port or 'the default port'}"
            try:
                # A timeout each, or a silent host would leave none for the next.
                async with asyncio.timeout(target.connect_timeout or self._timeout / 2):
                    connection = await self._open(target, host, port)
            except (ssl.SSLCertVerificationError, ValueError) as error:
                raise ConfigError(f"Cannot connect to {place}: {error}") from None
            except (*CONNECTION_ERRORS, DatabaseUnavailableError) as error:
                if "rejected SSL upgrade" in str(error):
                    raise ConfigError(f"The DSN requires TLS, which {place} lacks") from None
                problems.append(f"{place}: {describe(error)}")
            except asyncpg.PostgresError as error:
                raise ConfigError(f"PostgreSQL at {place} refused to connect: {error}") from None
            else:
                self._first_host = index
                return connection
        if self.embedded:
            self._must_join = True  # the next attempt starts the server again if it has died
        raise DatabaseUnavailableError(f"Cannot reach PostgreSQL at {'; '.join(problems)}")

    async def close(self) -> None:
        if self.embedded:
            await anyio.to_thread.run_sync(self.embedded.leave)

    async def _join_embedded(self) -> Dsn:
        assert self.embedded
        self.dsn = parse(await anyio.to_thread.run_sync(self.embedded.join))
        self._must_join = False
        return self.dsn

    async def _open(
        self, target: Dsn, host: str | None, port: int | None
    ) -> "asyncpg.Connection[asyncpg.Record]":
        # Named statements are only safe once it is known that no pooler is in between.
        caches_statements = self.pooled is False
        connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(
            host=host,
            port=port,
            command_timeout=self._timeout,
            statement_cache_size=100 if caches_statements else 0,
            max_cached_statement_lifetime=0,
            **target.options,
        )
        forks.withhold(connection)
        try:
            [server] = await connection.fetch(sql.query("inspect_server", self._schema))
            if server["is_standby"]:
                raise DatabaseUnavailableError("it is a standby")
            if server["encoding"] not in ("UTF8", "SQL_ASCII"):
                raise ConfigError(f"The database's encoding is {server['encoding']}, not UTF8")
            self.pooled = target.says_pooled or server["pid"] != connection.get_server_pid()
            if self.pooled == caches_statements:  # the guess was wrong
                await connection.close()
                return await self._open(target, host, port)
            self.needs_transactions = self.pooled and server["isolation"] != "read committed"
            if not self.pooled:
                await connection.execute(sql.query("configure_session", self._schema))
        except BaseException:
            connection.terminate()
            raise
        return connection


def _embedded_server(text: str) -> "EmbeddedServer | None":
    scheme, colon, directory = text.partition(":")
    if not colon or scheme.strip().lower() != "embedded":
        return None
    from aioqueue._store.connection.embedded import EmbeddedServer  # needs POSIX, unlike the rest

    directory = directory.strip().removeprefix("//")
    if not directory:
        raise ConfigError("embedded: needs a directory for its data, as in embedded:.postgres")
    return EmbeddedServer(Path(directory))
