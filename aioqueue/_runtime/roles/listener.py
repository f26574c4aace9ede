"""Holds the session that listens for signals and shows that the process lives."""

from contextlib import suppress

from aioqueue._core.errors import ConfigError, DatabaseUnavailableError
from aioqueue._core.logs import log
from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._store import signals
from aioqueue._store.connection.connector import Connector

_FOREVER = 10**6
_PROBE_INTERVAL = 300.0


class Listener(Role):
    """A step lasts as long as its session."""

    name = "listener"

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        dsn = self.settings.listen_dsn
        self._connector = (
            Connector(
                dsn, self.settings.schema, self.settings.database_timeout, self.settings.password
            )
            if dsn
            else self.database.connector
        )
        self._is_failing = self._was_refused = False

    def problem(self) -> None:
        """Polling and heartbeats cover for this role."""

    async def check(self) -> None:
        """Raises if the server refuses `listen_dsn`, which nothing else uses."""
        if self.settings.listen_dsn:
            try:
                with suppress(DatabaseUnavailableError):
                    (await self._connector.connect()).terminate()
            except ConfigError as error:
                raise ConfigError(f"listen_dsn cannot be used. {error}") from None

    async def poll(self) -> float:
        try:
            return await self._hold_session()
        except signals.SharedSession:
            log.info("behind a pooler: polling only, unless listen_dsn gives a direct connection")
            return _FOREVER
        except signals.CannotListen as error:
            log.info("not listening for now; polling covers it", reason=str(error))
            return _PROBE_INTERVAL
        except DatabaseUnavailableError as error:
            if not self._is_failing:
                log.info("not listening for now; polling covers it", reason=str(error))
            self._is_failing = True
            return 0.5
        except ConfigError as error:  # says nothing about the connections of the other roles
            if not self._was_refused:
                log.warning(
                    "not listening, since it is refused; polling goes on", reason=str(error)
                )
            self._was_refused = True
            return self.settings.heartbeat_interval

    async def _hold_session(self) -> float:
        process_id, notifier = self.process.id, self.process.client.notifier
        on_message = notifier.receive if self.settings.listen else None
        async with signals.presence(
            self._connector, self.database, process_id, on_message
        ) as watch:
            self._is_failing = self._was_refused = False
            notifier.deliver(("queues", "dispatcher", "scheduler"))  # for what was sent meanwhile
            while self.process.id == process_id:
                await watch(self.settings.heartbeat_interval)
        return 0
