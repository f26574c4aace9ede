"""What stands behind an app: its settings, its declarations, and a client for each event loop."""

import asyncio
import atexit
import concurrent.futures
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, ClassVar, cast
from weakref import WeakSet

import anyio

from aioqueue._client.background import BackgroundLoop
from aioqueue._client.client import Client
from aioqueue._codec.keyring import Keyring
from aioqueue._core.errors import NotConnectedError
from aioqueue._core.settings import Settings
from aioqueue._tasks.declarations import Declarations

_PATIENCE_WITH_A_LOOP = 1.0
_TIME_FOR_LISTENERS = 3.0


class Backend:
    """All that tasks, handles and admin need of their app."""

    instances: ClassVar[WeakSet[Backend]] = WeakSet()
    """Where a child process finds the app that its import has made."""
    reason_not_to_connect: ClassVar[str | None] = None

    def __init__(self, settings: Settings) -> None:
        self.instances.add(self)
        self.settings = settings
        self.keyring = Keyring(lambda: self.settings.secret_keys)
        self.declarations = Declarations()
        self.hooks = self.declarations.hooks
        self.sandbox_settings: dict[str, Any] = {}
        """While a test's sandbox lasts, these overrule the app's own."""
        self._by_loop: dict[asyncio.AbstractEventLoop, Client] = {}
        self._background: BackgroundLoop | None = None
        self._background_lock = threading.Lock()
        self._pid = os.getpid()

    @property
    def is_sandboxed(self) -> bool:
        return bool(self.sandbox_settings)

    def configure(self, **changes: Any) -> None:
        self.settings = self.settings.changed(**changes).changed(**self.sandbox_settings)

    def client(self) -> Client:
        client = self._by_loop.get(asyncio.get_running_loop())
        if client is None:
            raise NotConnectedError(
                "The app is not connected on this event loop. Use FastAPI(lifespan=jobs.lifespan) "
                "on the outermost app, `async with jobs.running():` or `async with jobs:`; from a "
                "thread, enqueue_sync."
            )
        return client

    def current(self) -> Client | None:
        return self._by_loop.get(asyncio.get_running_loop())

    def any_client(self) -> Client | None:
        if self._pid != os.getpid():  # forked: the loops' threads stayed with the parent
            self._inherited = self._background  # collecting it would close the parent's sessions
            self._pid, self._by_loop, self._background = os.getpid(), {}, None
        running = (each for each in list(self._by_loop.values()) if each.loop.is_running())
        last_choice = background.client if (background := self._background) else None
        return min(running, key=lambda each: each is last_choice, default=None)

    def run_sync[T](self, work: Callable[[], Awaitable[T]]) -> T:
        """For sync code: runs `work` on a connected loop, or else in a background thread.

        A loop that does not take it up may be waiting for the caller.
        """
        turn = threading.Lock()

        async def run_once() -> Any:
            return await work() if self.current() and turn.acquire(blocking=False) else None

        client = self.any_client()
        # A test's loop is often the one that waits for this call, as under a TestClient.
        client = None if self.is_sandboxed else client
        if client and (not client.ignored_call or client.ignored_call.done()):
            attempt = asyncio.run_coroutine_threadsafe(run_once(), client.loop)
            concurrent.futures.wait([attempt], _PATIENCE_WITH_A_LOOP)
            if not turn.acquire(blocking=False):
                return cast(T, attempt.result())
            client.ignored_call = attempt
        return self._background_loop().call(work)

    def _background_loop(self) -> BackgroundLoop:
        # Nothing waits under the lock, which may be older than gevent's patches.
        with self._background_lock:
            if self._background is None or self._background.has_failed:
                self._background = BackgroundLoop(self.connected)
                atexit.unregister(self.close_background)
                atexit.register(self.close_background)
            return self._background

    def close_background(self) -> None:
        if self._pid == os.getpid() and (background := self._background):
            self._background = None
            background.close()

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Client]:
        async with self.held() as client:
            await client.check(patience=client.settings.database_timeout)
            yield client

    @asynccontextmanager
    async def held(self) -> AsyncIterator[Client]:
        """This loop's client, which stays open until its last holder leaves."""
        if self.reason_not_to_connect:
            raise NotConnectedError(self.reason_not_to_connect)
        self.any_client()
        client = self.current() or Client(self.settings)
        self._by_loop[client.loop] = client
        client.users += 1
        try:
            try:
                yield client
            finally:
                if client.users == 1:  # while they can still enqueue
                    with anyio.CancelScope(shield=True):
                        await self.declarations.dependencies.shared.close(self.hooks.report)
            if client.users == 1:
                await self.hooks.finish_deliveries(_TIME_FOR_LISTENERS)
        finally:
            client.users -= 1
            if not client.users:
                del self._by_loop[client.loop]
                with anyio.CancelScope(shield=True):
                    await client.close()
