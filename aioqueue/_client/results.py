"""Waits for jobs to end, with one query for all the waiters."""

import asyncio
import time

from aioqueue._client.wakeup import Wakeup
from aioqueue._core.errors import DatabaseUnavailableError, NotConnectedError
from aioqueue._core.spawning import spawn
from aioqueue._store import inspection
from aioqueue._store.connection.database import Database, Row

_SHORTEST_WAIT, _LONGEST_WAIT = 0.002, 0.1
_TIME_FOR_A_LOOK = 1.0


class Results:
    """Looks often for a new waiter and less as it ages, and at once when a local job ends.

    Nothing is asked of the worker, so jobs that nobody awaits pay nothing.
    """

    def __init__(self, database: Database) -> None:
        self.waiters: dict[int, list[asyncio.Future[Row]]] = {}
        self.wakeup = Wakeup()
        self._database = database
        self._newest_at = 0.0
        self._next_look: asyncio.Future[None] = asyncio.Future()
        self._watcher: asyncio.Task[None] | None = None

    async def ending_of(self, job_id: int, timeout: float | None) -> Row:
        """However short the timeout, it leaves time to look once."""
        ending: asyncio.Future[Row] = asyncio.get_running_loop().create_future()
        first_look = self._next_look
        waiters = self.waiters.setdefault(job_id, [])
        waiters.append(ending)
        self._newest_at = time.monotonic()
        self.wakeup.set()
        self._watcher = self._watcher or spawn(self._watch())
        try:
            await asyncio.wait([ending], timeout=timeout)
            if not ending.done() and not first_look.done():
                await asyncio.wait([first_look], timeout=_TIME_FOR_A_LOOK)
            if not ending.done():
                raise TimeoutError(f"Job {job_id} has not ended within {timeout:g} seconds")
            return ending.result()
        finally:
            waiters.remove(ending)
            if not waiters:
                del self.waiters[job_id]

    def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        self._fail(NotConnectedError("The app was closed while a result was awaited"))

    async def _watch(self) -> None:
        try:
            while self.waiters:
                began = time.monotonic()
                look, self._next_look = self._next_look, asyncio.Future()
                await self._look()
                look.set_result(None)
                now = time.monotonic()
                if len(self.waiters) > 100:  # such a query costs enough to be rationed
                    await asyncio.sleep(min(now - began, _LONGEST_WAIT))
                wait = max(_SHORTEST_WAIT, (now - self._newest_at) / 4)
                await self.wakeup.wait(min(wait, _LONGEST_WAIT))
        except Exception as error:
            self._fail(error)
        finally:
            self._watcher = None

    async def _look(self) -> None:
        # Only for those who already wait: a later one's job may be too new for this snapshot.
        asking = {job_id: waiters.copy() for job_id, waiters in self.waiters.items()}
        try:
            endings = await inspection.endings(self._database, list(asking))
        except DatabaseUnavailableError:
            await asyncio.sleep(0.5)
            return
        for ending in endings:
            for waiter in asking[ending["id"]]:
                if not waiter.done():
                    waiter.set_result(ending)

    def _fail(self, error: Exception) -> None:
        for waiters in self.waiters.values():
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(error)
