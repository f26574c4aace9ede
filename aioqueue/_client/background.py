"""An event loop in a thread of its own, for programs that have none."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager

from aioqueue._client.client import Client


class BackgroundLoop:
    """Connects for its first call, and stays connected until it is closed."""

    def __init__(self, connected: Callable[[], AbstractAsyncContextManager[Client]]) -> None:
        self._connected = connected
        self._client: Future[Client] = Future()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="aioqueue-background", daemon=True)
        self._is_started = threading.Lock()

    @property
    def has_failed(self) -> bool:
        return self._client.done() and self._client.exception() is not None

    @property
    def client(self) -> Client | None:
        return self._client.result() if self._client.done() and not self.has_failed else None

    def call[T](self, work: Callable[[], Awaitable[T]]) -> T:
        async def run() -> T:
            return await work()

        if self._is_started.acquire(blocking=False):
            self._thread.start()
        loop = self._client.result().loop
        return asyncio.run_coroutine_threadsafe(run(), loop).result()

    def close(self) -> None:
        """One that is still connecting has no work to finish, and may wait long for its server."""
        if client := self.client:
            client.loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except BaseException as error:
            if self._client.done():
                raise
            self._client.set_exception(error)

    async def _serve(self) -> None:
        _hide_from_other_greenlets()
        async with self._connected() as client:
            self._client.set_result(client)
            await self._stop.wait()


def _hide_from_other_greenlets() -> None:
    """gevent turns threads into greenlets, and asyncio knows one running loop for each real thread.

    So this loop would look like every request's own, to `enqueue_sync` and to Django's ORM. A real
    thread is no way out, since gevent's locks cannot wait for one.
    """
    monkey = sys.modules.get("gevent.monkey")
    if not (monkey and monkey.is_module_patched("threading")):
        return
    greenlet, hub = sys.modules["greenlet"], sys.modules["gevent"].get_hub()
    loop = asyncio.get_running_loop()
    suspended = None

    def on_switch(event: str, greenlets: tuple[object, object]) -> None:
        nonlocal suspended
        origin, target = greenlets
        if target is hub and asyncio._get_running_loop() is loop:
            suspended = origin
            asyncio._set_running_loop(None)
        elif target is suspended:
            suspended = None
            asyncio._set_running_loop(loop)
        if previous:
            previous(event, greenlets)

    # Never removed, since a later tracer may be passing its events on to this one.
    previous = greenlet.settrace(on_switch)
