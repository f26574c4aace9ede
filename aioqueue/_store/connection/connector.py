"""Opens connections: finds the primary among the hosts, and adapts to a pooler."""

import asyncio
import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

import anyio.to_thread
import asyncpg

from aioqueue._core.errors import ConfigError, DatabaseUnavailableError
from aioqueue._core.settings import PasswordFunction
from aioqueue._store import sql
from aioqueue._store.connection import failures, forks, passwords
from aioqueue._store.connection.dialer import Dialer
from aioqueue._store.connection.dsn import Dsn, Host, parse

if TYPE_CHECKING:
    from aioqueue._store.connection.embedded import EmbeddedServer

type Connection = "asyncpg.Connection[asyncpg.Record]"


class Connector:
    def __init__(
        self,
        text: str | None,
        schema: str,
        timeout: float,
        password: PasswordFunction | None = None,
    ) -> None:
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
        self._password = None if self.embedded else password
        self._first_host = 0
        self.pooled: bool | None = None
        """Whether a proxy is in between, which may share a session among its clients."""
        self.needs_transactions = False
        """Behind a pooler, only a transaction of its own can set a statement's isolation."""

    async def connect(self) -> Connection:
        target = self.dsn if self.dsn and not self._must_join else await self._join_embedded()
        if self._password:
            password = await passwords.ask(self._password, self._timeout / 2)
            target = dataclasses.replace(target, options=target.options | {"password": password})
        problems = []
        for offset in range(len(target.hosts)):
            index = (self._first_host + offset) % len(target.hosts)
            host = target.hosts[index]
            place = f"{host.name or 'the default host'}:{host.port or 'the default port'}"
            try:
                # A timeout each, or a silent host would leave none for the next.
                async with asyncio.timeout(target.connect_timeout or self._timeout / 2):
                    connection = await self._open(target, host)
            except (*failures.CONNECTION_ERRORS, asyncpg.PostgresError, ValueError) as error:
                problem = f"{place}: {failures.describe(error)}"
                if "rejected SSL upgrade" in problem:
                    raise ConfigError(f"The DSN requires TLS, which {place} lacks") from None
                if failures.is_refusal(error):
                    raise ConfigError(f"Cannot connect to {problem}") from None
                problems.append(problem)
            else:
                self._first_host = index
                return connection
        if self.embedded:
            self._must_join = True  # the next attempt starts the server again if it has died
        raise DatabaseUnavailableError(f"Cannot reach PostgreSQL at {'; '.join(problems)}")

    async def close(self) -> None:
        if self.embedded:
            await anyio.to_thread.run_sync(self.embedded.leave, limiter=anyio.CapacityLimiter(1))

    async def _join_embedded(self) -> Dsn:
        assert self.embedded
        # Not with the default limiter, which the application's threads can fill.
        text = await anyio.to_thread.run_sync(self.embedded.join, limiter=anyio.CapacityLimiter(1))
        self.dsn = parse(text, environment={})  # the PG* variables are for other servers
        self._must_join = False
        return self.dsn

    async def _open(self, target: Dsn, host: Host) -> Connection:
        # Named statements are only safe once it is known that no pooler is in between.
        caches_statements = self.pooled is False
        connection = await self._log_in(target, host, caches_statements)
        forks.withhold(connection)
        try:
            [server] = await connection.fetch(sql.query("inspect_server", self._schema))
            if server["is_standby"]:
                raise ConnectionError("it is a standby")
            if server["is_read_only"] and target.skips_read_only:
                raise ConnectionError("it is read-only")
            if server["encoding"] != "UTF8":
                raise ConfigError(f"The database's encoding is {server['encoding']}, not UTF8")
            pooled = target.says_pooled or server["pid"] != connection.get_server_pid()
            self.pooled = pooled
            if pooled == caches_statements:  # the guess was wrong
                await connection.close()
                return await self._open(target, host)
            self.needs_transactions = pooled and server["isolation"] != "read committed"
            if not pooled:
                await connection.execute(sql.query("configure_session", self._schema))
        except BaseException:
            connection.terminate()
            raise
        return connection

    async def _log_in(self, target: Dsn, host: Host, caches_statements: bool) -> Connection:
        dialer = Dialer(host.address)
        try:
            connection: Connection = await asyncpg.connect(
                host=host.name,
                port=host.port,
                loop=cast(asyncio.AbstractEventLoop, dialer),
                command_timeout=self._timeout,
                statement_cache_size=100 if caches_statements else 0,
                max_cached_statement_lifetime=0,
                **target.options,
            )
        except OSError as error:
            if dialer.has_dialed:
                raise
            names = ("sslrootcert", "sslcrl", "sslcert", "sslkey")
            files = [target.parameters[name] for name in names if name in target.parameters]
            raise ConfigError(
                f"A file for TLS cannot be read ({', '.join(files) or 'in ~/.postgresql'}): {error}"
            ) from None
        return connection


def _embedded_server(text: str) -> EmbeddedServer | None:
    scheme, colon, directory = text.partition(":")
    if not colon or scheme.strip().lower() != "embedded":
        return None
    from aioqueue._store.connection.embedded import EmbeddedServer  # needs POSIX, unlike the rest

    directory = directory.strip().removeprefix("//")
    if not directory:
        raise ConfigError("embedded: needs a directory for its data, as in embedded:.postgres")
    return EmbeddedServer(Path(directory))
