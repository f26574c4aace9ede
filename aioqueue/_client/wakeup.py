"""Ways to wait."""

import asyncio
import time
from collections.abc import Callable


class Wakeup:
    """Each `set` ends one `wait`: a current one, or else the next."""

    def __init__(self) -> None:
        self._sleepers: list[asyncio.Future[None]] = []
        self._is_pending = False

    def set(self) -> None:
        while self._sleepers:
            if wake(self._sleepers.pop()):
                return
        self._is_pending = True

    async def wait(self, seconds: float) -> None:
        if self._is_pending or seconds <= 0:
            self._is_pending = False
            await asyncio.sleep(0)
            return
        loop = asyncio.get_running_loop()
        sleeper = loop.create_future()
        self._sleepers.append(sleeper)
        # uvloop rounds to milliseconds, and would turn a shorter sleep into a spin.
        timer = loop.call_later(max(seconds, 0.001), wake, sleeper)
        try:
            await sleeper
        finally:
            timer.cancel()
            if sleeper in self._sleepers:
                self._sleepers.remove(sleeper)


async def until(condition: Callable[[], bool], timeout: float = float("inf")) -> None:
    """Polls, so that the hot paths need not signal what only a stop or a drain waits for."""
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.005)


def wake(sleeper: asyncio.Future[None]) -> bool:
    if sleeper.done():
        return False
    sleeper.set_result(None)
    return True
