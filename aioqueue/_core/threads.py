"""Runs plain functions in threads."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

calling_loop: ContextVar[asyncio.AbstractEventLoop] = ContextVar("aioqueue_calling_loop")
"""In such a thread, the loop that waits for it."""


class Threads:
    """Waking a thread costs more than a short call does.

    So each takes calls until none is left, and one spare is on its way in case a call blocks.
    """

    def __init__(self, most: int, name: str) -> None:
        self._executor = ThreadPoolExecutor(most, name)
        self._waiting: deque[Callable[[], None]] = deque()
        self._has_spare = False

    async def run_to_its_end(self, call: Callable[[], Any]) -> Any:
        """In a copy of the current context. A cancellation is raised only once it has ended."""
        loop, has_ended = asyncio.get_running_loop(), asyncio.Event()
        results: list[Any] = []
        errors: list[BaseException] = []

        def run() -> None:
            calling_loop.set(loop)
            try:
                results.append(call())
            except BaseException as error:
                errors.append(error)
            loop.call_soon_threadsafe(has_ended.set)

        self._waiting.append(entry := partial(copy_context().run, run))
        try:
            self._call_for_spare()
        except RuntimeError:
            with suppress(ValueError):  # unless a thread has taken it after all
                self._waiting.remove(entry)
                raise
        try:
            await has_ended.wait()
        except asyncio.CancelledError:
            await has_ended.wait()
            raise
        if errors:
            raise errors.pop()
        return results[0]

    def close(self) -> None:
        """Lets the threads go, once their calls have ended."""
        self._executor.shutdown(wait=False)

    def _call_for_spare(self) -> None:
        if self._waiting and not self._has_spare:
            self._has_spare = True
            try:
                self._executor.submit(self._take_calls)
            except RuntimeError:  # it has been closed, or the system allows no more threads
                self._has_spare = False
                raise

    def _take_calls(self) -> None:
        self._has_spare = False
        while True:
            try:
                call = self._waiting.popleft()
            except IndexError:
                return
            # With no spare to be had, or no loop left to tell, the other calls must still run.
            with suppress(RuntimeError):
                self._call_for_spare()
            with suppress(RuntimeError):
                call()
            del call
