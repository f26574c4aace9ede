"""Sends signals on the app's own connections, exactly once."""

import asyncio
import random
import time

from aioqueue._client.inserter import Inserter
from aioqueue._client.notifier import Notifier
from aioqueue._client.sharing import Shared
from aioqueue._core.errors import DatabaseUnavailableError, EnqueueError
from aioqueue._store import sending
from aioqueue._store.connection.database import Database
from aioqueue._store.sending import NewSignal


class Sender:
    def __init__(self, database: Database, notifier: Notifier, inserter: Inserter) -> None:
        self._database = database
        self._notifier = notifier
        self._inserter = inserter
        self._shared = Shared(self._send_together)

    async def send(self, signal: NewSignal) -> None:
        await self._shared.call((signal, self._inserter.deadline()), len(signal.value))

    async def close(self) -> None:
        await self._shared.close()

    async def _send_together(self, requests: list[tuple[NewSignal, float]]) -> list[None]:
        token, in_doubt = self._inserter.new_token(), False
        while True:
            try:
                await sending.send(self._database, [signal for signal, _ in requests], token)
            except DatabaseUnavailableError as error:
                in_doubt = in_doubt or error.__cause__ is not None
                if time.monotonic() > requests[-1][1]:
                    certainty = "may or may not have been" if in_doubt else "was not"
                    raise EnqueueError(f"The signal {certainty} sent. {error}") from error
                await asyncio.sleep(random.uniform(0.05, 0.2))
            else:
                self._notifier.send(("queues", "dispatcher"))
                return [None] * len(requests)
