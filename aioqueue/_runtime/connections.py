"""An app's clients: one for each event loop that uses it."""

import asyncio
import atexit
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager

import anyio
import anyio.from_thread

from aioqueue._runtime.client import Client
from aioqueue.settings import Settings


class Connections:
    def __init__(self, settings: Callable[[], Settings]) -> None:
        self.by_loop: dict[asyncio.AbstractEventLoop, Client] = {}
        self._settings = settings
        self._background = ExitStack()
        self._background_lock = threading.Lock()
        self._pid = os.getpid()

    def current(self) -> Client | None:
        return self.by_loop.get(asyncio.get_running_loop())

    def any_client(self) -> Client | None:
        if self._pid != os.getpid():  # forked: the loops' threads stayed with the parent
            self._pid, self.by_loop = os.getpid(), {}
            self._inherited = self._background.pop_all()
        return next((each for each in list(self.by_loop.values()) if each.loop.is_running()), None)

    def any_loop(self) -> asyncio.AbstractEventLoop:
        """For sync code: a loop that is connected, in a background thread if there is none."""
        with self._background_lock:
            if client := self.any_client():
                return client.loop
            with ExitStack() as stack:
                portal = stack.enter_context(anyio.from_thread.start_blocking_portal())
                client = stack.enter_context(portal.wrap_async_context_manager(self.connected()))
                self._background.push(stack.pop_all())
            atexit.register(self.close_background)
            return client.loop

    def close_background(self) -> None:
        if self._pid == os.getpid():
            self._background.close()

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Client]:
        async with self.held() as client:
            await client.check(patience=client.settings.database_timeout)
            yield client

    @asynccontextmanager
    async def held(self) -> AsyncIterator[Client]:
        """This loop's client, which stays open until its last holder leaves."""
        self.any_client()
        client = self.current() or Client(self._settings())
        self.by_loop[client.loop] = client
        client.users += 1
        try:
            yield client
        finally:
            client.users -= 1
            if not client.users:
                del self.by_loop[client.loop]
                with anyio.CancelScope(shield=True):
                    await client.close()
