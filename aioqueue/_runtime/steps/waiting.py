"""The waits of one run, which suspend it once it has nothing else to do."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from aioqueue._client.wakeup import wake
from aioqueue._core import clock
from aioqueue._runtime.steps import branches

_SECOND_LOOK = 0.25
"""While the run goes on, a wait asks this often whether it is over."""
_CHECK_INTERVAL = 0.01
_PATIENCE = 5.0
"""For a branch that is busy with something other than a step."""


class Waits:
    def __init__(
        self, root: asyncio.Task[Any] | None, suspend: Callable[[list[str]], None]
    ) -> None:
        self.running: dict[str, asyncio.Task[Any] | None] = {}
        """The steps that are under way, waits too, each with its task unless it is in a thread."""
        self.last_step_at = 0.0
        self._root = root
        self._suspend = suspend
        self._parked: dict[asyncio.Future[None], tuple[str, ...]] = {}
        """Each with the name of its wait, and of the steps that it is inside."""
        self._is_checking = False

    async def park(self, names: tuple[str, ...]) -> None:
        """Returns when it is time for another look, unless the run is suspended first."""
        loop = asyncio.get_running_loop()
        parked = loop.create_future()
        self._parked[parked] = names
        timer = loop.call_later(_SECOND_LOOK, wake, parked)
        self.check_soon()
        try:
            await parked
        finally:
            timer.cancel()
            del self._parked[parked]

    def cancel(self) -> None:
        for parked in self._parked:
            parked.cancel()

    def check_soon(self) -> None:
        if self._parked and not self._is_checking:
            self._is_checking = True
            asyncio.get_running_loop().call_soon(self._check)

    def has_only(self, names: Collection[str]) -> bool:
        """Whether no step is under way but these, and those that are held up by a wait."""
        return not self.running.keys() - names - set().union(*self._idle().values())

    def _idle(self) -> dict[asyncio.Future[None], tuple[str, ...]]:
        return {parked: names for parked, names in self._parked.items() if not parked.done()}

    def _check(self) -> None:
        idle = self._idle()
        if not idle or not self.has_only(()):
            self._is_checking = False
        elif self._has_busy_branch(idle):
            asyncio.get_running_loop().call_later(_CHECK_INTERVAL, self._check)
        else:
            self._suspend([names[0] for names in idle.values()])

    def _has_busy_branch(self, idle: Collection[object]) -> bool:
        if self._root is None or clock.monotonic() - self.last_step_at > _PATIENCE:
            return False
        # What a wait in a thread holds up cannot be seen from here.
        is_in_threads = not any(self.running.values())
        return not is_in_threads and not branches.is_idle(self._root, idle)
