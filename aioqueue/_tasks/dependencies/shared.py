"""The dependencies that all the jobs of a process share."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import Context, ContextVar
from typing import Any

from aioqueue._core.spawning import spawn
from aioqueue._tasks.dependencies.graph import Provider

_TIME_TO_CLOSE = 10.0

owner: ContextVar[SharedValues] = ContextVar("aioqueue_shared_values")
"""In the code of such a dependency, the values that it is one of."""


class _Holder:
    """Enters and leaves a context manager in a task of its own, which no job's timeout reaches."""

    def __init__(self, manager: AbstractAsyncContextManager[Any], values: SharedValues) -> None:
        self.value: Any = None
        self.error: BaseException | None = None
        self.has_tried = asyncio.Event()
        self._release = asyncio.Event()
        context = Context()
        context.run(owner.set, values)
        self._task = spawn(self._hold(manager), context)

    async def _hold(self, manager: AbstractAsyncContextManager[Any]) -> None:
        try:
            async with manager as self.value:
                self.has_tried.set()
                await self._release.wait()
        except BaseException as error:
            self.error = error
        self.has_tried.set()

    async def close(self) -> BaseException | None:
        """Returns what went wrong in closing, if anything."""
        if not self.has_tried.is_set():
            self._task.cancel()
        is_open = self.has_tried.is_set() and self.error is None
        self._release.set()
        await asyncio.wait([self._task], timeout=_TIME_TO_CLOSE)
        if self._task.cancel():
            return TimeoutError(f"A dependency did not close in {_TIME_TO_CLOSE:g} seconds")
        return self.error if is_open else None


class SharedValues:
    """Kept for each event loop, since clients and pools belong to one."""

    def __init__(self) -> None:
        self._holders: dict[asyncio.AbstractEventLoop, dict[Provider, _Holder]] = {}

    @asynccontextmanager
    async def borrowed(
        self, provider: Provider, make: Callable[[], AbstractAsyncContextManager[Any]]
    ) -> AsyncIterator[Any]:
        holders = self._holders.setdefault(asyncio.get_running_loop(), {})
        holder = holders.get(provider)
        if holder is None or holder.error is not None:
            holders.pop(provider, None)  # keeps them in the order in which they were made
            holder = holders[provider] = _Holder(make(), self)
        await holder.has_tried.wait()
        if holder.error is not None:
            raise holder.error
        yield holder.value

    async def close(self, report: Callable[[str, BaseException], None]) -> None:
        for holder in reversed(self._holders.pop(asyncio.get_running_loop(), {}).values()):
            if (error := await holder.close()) is not None:
                report("dependency", error)
