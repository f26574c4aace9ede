"""An app's connection to its database, on one event loop."""

import asyncio
import time
from concurrent.futures import Future

from aioqueue._client.activity import Activity
from aioqueue._client.inserter import Inserter
from aioqueue._client.notifier import Notifier
from aioqueue._client.producer import Producer
from aioqueue._client.results import Results
from aioqueue._client.sender import Sender
from aioqueue._client.watching import Changes
from aioqueue._core.errors import DatabaseUnavailableError
from aioqueue._core.logs import log
from aioqueue._core.settings import Settings
from aioqueue._store import migrations
from aioqueue._store.connection.connector import Connector
from aioqueue._store.connection.database import Database


class Client:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.loop = asyncio.get_running_loop()
        self.users = 0
        self.ignored_call: Future[object] | None = None
        """A thread's call that the loop did not take up. It is blocked until that is done."""
        connector = Connector(
            settings.dsn, settings.schema, settings.database_timeout, settings.password
        )
        self.database = Database(
            connector, settings.schema, settings.pool_size, settings.database_timeout
        )
        self.notifier = Notifier(self.database, notifies=settings.listen)
        inserter = Inserter(self.database, self.notifier)
        self.producer = Producer(inserter)
        self.sender = Sender(self.database, self.notifier, inserter)
        self.results = Results(self.database)
        self.changes = Changes(self.database)
        self.activity = Activity(self.database)
        self._is_checked = False

    async def check(self, patience: float = 0) -> None:
        """Makes sure that the schema fits, waiting up to `patience` seconds for the server."""
        deadline = time.monotonic() + patience
        complained_at = -float("inf")
        while not self._is_checked:
            prepare = migrations.migrate if self.database.connector.embedded else migrations.check
            try:
                await prepare(self.database)
                self._is_checked = True
            except DatabaseUnavailableError as error:
                if time.monotonic() >= deadline:
                    raise
                if time.monotonic() - complained_at > 30:
                    complained_at = time.monotonic()
                    log.warning("waiting for the database", reason=str(error))
                await asyncio.sleep(0.25)

    async def close(self) -> None:
        try:
            self.results.close()
            self.changes.close()
            await self.producer.close()
            await self.sender.close()
            await self.notifier.close()
            await self.database.close()
        finally:
            await self.database.connector.close()
