"""Holds the claims of the jobs that outlast a stop, until they or the process have ended."""

import asyncio
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from aioqueue._client.wakeup import until
from aioqueue._core.errors import AioQueueError
from aioqueue._runtime.process import Process
from aioqueue._runtime.roles import recovery
from aioqueue._runtime.worker.execution import Execution
from aioqueue._store import claims, processes
from aioqueue._store.connection.database import Database

_INTERVAL = 0.05


class Stragglers:
    """Works in a thread, since a job's thread can outlive the event loop.

    If the process exits first, its parent or whoever prunes it puts the jobs back.
    """

    def __init__(self, process: Process, running: Sequence[Execution]) -> None:
        self._process = process
        self._settings = process.client.settings
        self._held = {execution.id: execution for execution in running}
        self._beat_at = -math.inf

    async def hold(self) -> None:
        threading.Thread(
            target=lambda: asyncio.run(self._run()), name="aioqueue-stragglers"
        ).start()
        # An interpreter that has begun to exit can no longer look up a host name.
        await until(lambda: self._beat_at > -math.inf)

    async def _run(self) -> None:
        settings, connector = self._settings, self._process.client.database.connector
        database = Database(connector, settings.schema, 1, settings.database_timeout)
        try:
            while self._held:
                ended = {job_id for job_id, each in self._held.items() if not each.is_running}
                try:
                    await self._report(database, ended)
                except AioQueueError, RuntimeError:  # the latter from such a look-up
                    if len(ended) == len(self._held):
                        return  # a pruner does the rest, and the exit is not held up
                    await asyncio.sleep(settings.heartbeat_interval / 4)
                await asyncio.sleep(_INTERVAL)
            with suppress(AioQueueError, RuntimeError):
                await processes.deregister(database, self._process.id)
        finally:
            await database.close()

    async def _report(self, database: Database, ended: set[int]) -> None:
        process = self._process
        overdue = [job_id for job_id, each in self._held.items() if each.has_timed_out]
        if time.monotonic() - self._beat_at > self._settings.heartbeat_interval:
            await processes.beat(
                database, process.id, process.instance, is_stopping=True, overdue_jobs=overdue
            )
            self._beat_at = time.monotonic()
        if ended:
            declarations = process.declarations
            outcomes = [
                await recovery.stored_outcome(
                    database,
                    declarations,
                    claim,
                    recovery.after_stop(declarations, claim, overdue),
                    has_started=True,
                )
                for claim in await claims.of_process(database, process.id)
                if claim["job_id"] in ended
            ]
            await claims.settle(database, process.id, outcomes)
            for job_id in ended:
                del self._held[job_id]
