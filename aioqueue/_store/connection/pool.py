"""A pool that stays small while its users only poll.

asyncpg's pool opens a connection whenever two statements meet, which the roles of an idle process
do at every heartbeat. Going through it also costs a quarter of a short statement.
"""

import asyncio
import copy
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from aioqueue._core.errors import DatabaseUnavailableError
from aioqueue._core.spawning import spawn
from aioqueue._store.connection.connector import Connection

_RESTING_SIZE = 2
_TICK = 0.01
_TOLERATED_SHARE = 0.1
"""Of the time, in which more connections may be wanted than there are."""
_PATIENCE = 0.1
"""The seconds of such crowding, beyond that share, after which the pool grows by one. Each new
connection plans its statements again, which a server that is short of CPU can least afford."""
_LINGER = 5.0
"""For how long the pool stays large after its resting size would last have been crowded."""
_REFUSAL_PAUSE = 0.5
_LONGEST_IDLE = 300.0
"""A firewall may have dropped a connection that has been idle for longer."""


class _Crowding:
    """Adds up the time in which a pool of some size is too small."""

    def __init__(self) -> None:
        self.seconds = 0.0
        """Beyond the tolerated share."""
        self._since: float | None = None
        self._in_tick = 0.0

    def note(self, is_crowded: bool) -> None:
        now = time.monotonic()
        if self._since is not None:
            self._in_tick += now - self._since
        self._since = now if is_crowded else None

    def end_tick(self, elapsed: float) -> bool:
        """Returns whether the patience has run out, and then starts it anew."""
        # A late tick counts as one too, or a blocked loop would pass for demand.
        share, self._in_tick = min(1, self._in_tick / max(_TICK, elapsed)), 0
        self.seconds = max(0, self.seconds + (share - _TOLERATED_SHARE) * _TICK)
        if self.seconds < _PATIENCE:
            return False
        self.seconds = 0
        return True


class Pool:
    def __init__(self, connect: Callable[[], Awaitable[Connection]], size: int) -> None:
        self._connect = connect
        self._size = size
        self._limit = self._resting_size = min(size, _RESTING_SIZE)
        self._connections: set[Connection] = set()
        self._idle: list[tuple[Connection, float]] = []
        self._waiters: deque[asyncio.Future[Connection]] = deque()
        self._openers: set[asyncio.Task[None]] = set()
        self._sizer: asyncio.Task[None] | None = None
        self._at_limit, self._at_rest = _Crowding(), _Crowding()
        self._is_closed = False

    def take_idle(self) -> Connection | None:
        while self._idle:
            connection, since = self._idle.pop()
            if time.monotonic() - since < _LONGEST_IDLE and not connection.is_closed():
                self._time_crowding()
                return connection
            self._discard(connection)
        return None

    async def wait(self) -> Connection:
        """For when none is idle. Returns the first to be released or opened."""
        if self._is_closed:
            raise DatabaseUnavailableError("The app has been closed")
        waiter: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._open_more()
        self._sizer = self._sizer or spawn(self._follow_demand())
        self._time_crowding()
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter.cancelled():
                with suppress(ValueError):
                    self._waiters.remove(waiter)
            elif not waiter.exception():
                self.release(waiter.result())
            raise

    def release(self, connection: Connection) -> None:
        if connection.is_closed() or len(self._connections) > self._limit:
            self._discard(connection)
            self._open_more()
        else:
            self._hand_on(connection)
        self._time_crowding()

    def terminate_connections(self) -> None:
        for connection in self._connections:
            connection.terminate()

    async def close(self) -> None:
        """Gives the statements that are under way a second to end."""
        self._is_closed = True
        self._fail(self._waiters, DatabaseUnavailableError("The app has been closed"))
        tasks = [task for task in (self._sizer, *self._openers) if task]
        for task in tasks:
            task.cancel()
        try:
            with suppress(Exception):  # whatever does not close is terminated
                async with asyncio.timeout(1):
                    await asyncio.gather(*tasks, return_exceptions=True)
                    while len(self._idle) < len(self._connections):
                        await asyncio.sleep(_TICK)
                    while connection := self.take_idle():
                        await connection.close()
        finally:
            self.terminate_connections()

    def _hand_on(self, connection: Connection) -> None:
        while self._waiters:
            waiter = self._waiters.popleft()
            if not waiter.done():
                waiter.set_result(connection)
                return
        self._idle.append((connection, time.monotonic()))

    def _discard(self, connection: Connection) -> None:
        self._connections.remove(connection)
        connection.terminate()

    def _open_more(self) -> None:
        wanted = min(len(self._waiters), self._limit - len(self._connections))
        for _ in range(wanted - len(self._openers)):
            self._openers.add(spawn(self._open()))

    async def _open(self) -> None:
        try:
            connection = await self._connect()
        except Exception as error:
            let_down = list(self._waiters)
            if self._connections:  # the server may have no more to spare, and these may do
                await asyncio.sleep(_REFUSAL_PAUSE)
            self._fail(let_down, error)
        else:
            self._connections.add(connection)
            self.release(connection)
        finally:
            self._openers.discard(asyncio.current_task())
        self._open_more()

    def _fail(self, waiters: Iterable[asyncio.Future[Connection]], error: Exception) -> None:
        for waiter in waiters:
            if not waiter.done():
                waiter.set_exception(copy.copy(error))
        self._waiters = deque(waiter for waiter in self._waiters if not waiter.done())

    def _time_crowding(self) -> None:
        """Called at each change in demand. Samples would miss the short waits of a busy loop."""
        if self._sizer:
            in_use = len(self._connections) - len(self._idle)
            # A wait for a connection to open does not show that more are needed.
            demand = 0 if self._openers else in_use + len(self._waiters)
            self._at_limit.note(demand > self._limit)
            self._at_rest.note(demand > self._resting_size)

    async def _follow_demand(self) -> None:
        large_until = 0.0
        while self._waiters or self._at_rest.seconds or time.monotonic() < large_until:
            began = time.monotonic()
            await asyncio.sleep(_TICK)
            self._time_crowding()
            now = time.monotonic()
            if self._at_rest.end_tick(now - began):
                large_until = now + _LINGER
            if self._at_limit.end_tick(now - began):
                self._limit = min(self._limit + 1, self._size)
                self._open_more()
        self._limit, self._sizer = self._resting_size, None
        self._at_limit, self._at_rest = _Crowding(), _Crowding()
        while self._idle and len(self._connections) > self._limit:
            self._discard(self._idle.pop(0)[0])
