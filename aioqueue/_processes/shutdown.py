"""Requests to stop, from signals or a parent, and the deadline that they set."""

import asyncio
import faulthandler
import math
import os
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aioqueue._core.settings import Settings

_HURRIED_PATIENCE = 10.0
_LONGEST_WAIT = 10**8


class Shutdown:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.requested = asyncio.Event()
        self.hurried = asyncio.Event()
        self.deadline = math.inf
        self.has_interrupted_jobs = False
        self.overtime = 0.0
        """How long this process may outlast the deadline. A parent must outlive its children."""
        self._patience = _HURRIED_PATIENCE
        self._loop = loop

    @property
    def is_requested(self) -> bool:
        """True at once, whereas the events wait for the loop, which a job may be blocking."""
        return self.deadline < math.inf

    def allow_for(self, settings: Settings) -> None:
        """The jobs' time, then the last two writes, then clean-up."""
        writes = 2 * settings.database_timeout
        self._patience = settings.shutdown_timeout + writes + _HURRIED_PATIENCE

    def obey_signals(self) -> None:
        # Not the loop's own handlers: these run even while a job blocks it.
        signal.signal(signal.SIGTERM, lambda *_: self.request())
        signal.signal(signal.SIGINT, lambda *_: self.request(hurry=self.is_requested))
        if sys.platform != "win32":
            signal.signal(signal.SIGQUIT, lambda *_: self.request(hurry=True))
            os.register_at_fork(after_in_child=_release_signals)

    def request(self, *, hurry: bool = False) -> None:
        """Safe in a signal handler and in any thread."""
        patience = _HURRIED_PATIENCE if hurry else self._patience
        if (deadline := time.monotonic() + patience) < self.deadline:
            self.deadline = deadline
            # This timer needs neither the loop nor the GIL, and shows who was holding them up.
            seconds = min(patience + self.overtime, _LONGEST_WAIT)
            faulthandler.dump_traceback_later(seconds, exit=True, file=2)
        if hurry:
            self._loop.call_soon_threadsafe(self.hurried.set)
        self._loop.call_soon_threadsafe(self.requested.set)

    @asynccontextmanager
    async def interrupts(self) -> AsyncIterator[None]:
        """Leaves the block early once a stop is requested."""
        limit = asyncio.timeout(None)

        async def interrupt() -> None:
            await self.requested.wait()
            limit.reschedule(0)

        try:
            async with limit:
                interrupter = asyncio.create_task(interrupt())
                try:
                    yield
                finally:
                    interrupter.cancel()
        except TimeoutError:
            if not limit.expired():
                raise


def _release_signals() -> None:
    """For a job's fork. Ctrl-C reaches it too, and must not cut short what a stop waits for."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGINT, lambda *_: None)
