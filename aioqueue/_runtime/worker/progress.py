"""Writes a job's progress, a few times a second at most."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from aioqueue._core.errors import AioQueueError
from aioqueue._core.spawning import spawn

_SPACING = 0.25


class ProgressWriter:
    def __init__(self, write: Callable[[dict[str, Any]], Awaitable[None]]) -> None:
        self._write = write
        self._latest: dict[str, Any] | None = None
        self._closed = asyncio.Event()
        self._attempted = asyncio.Event()
        self._writer: asyncio.Task[None] | None = None

    async def report(self, progress: dict[str, Any]) -> None:
        """Waits for the write only after a quiet spell. The last report is always written."""
        self._latest = progress
        if self._writer is None:
            self._attempted.clear()
            self._writer = spawn(self._write_all(), copy_context())
            await self._attempted.wait()
        else:
            await asyncio.sleep(0)

    def hold(self, progress: dict[str, Any]) -> None:
        """It is written only if it turns out to be the last."""
        self._latest = progress

    async def close(self) -> None:
        self._closed.set()
        if self._writer:
            await asyncio.wait([self._writer])
        else:
            await self._write_all()

    async def _write_all(self) -> None:
        try:
            while self._latest is not None:
                progress, self._latest = self._latest, None
                with suppress(AioQueueError):  # a job goes on while the database is away
                    await self._write(progress)
                self._attempted.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closed.wait(), _SPACING)
        finally:
            self._attempted.set()
            self._writer = None
