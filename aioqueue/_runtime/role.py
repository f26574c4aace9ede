"""The loop that every role runs in."""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Collection

from aioqueue._client.wakeup import Wakeup
from aioqueue._core.errors import ConfigError, DatabaseUnavailableError
from aioqueue._runtime.process import Process
from aioqueue._store.exchanges import Pruned

_FAILURES_OF_A_DEAD_ROLE = 8
_SMALLEST_SCALE = 0.001


class Role(ABC):
    """A step that is repeated for as long as the process runs, whatever it raises."""

    name: str

    def __init__(self, process: Process) -> None:
        self.process = process
        self.database = process.client.database
        self.settings = process.client.settings
        self.wakeup = Wakeup()
        self.has_caught_up = False
        """Whether a step has ever left nothing to do at once."""
        self._step_began_at: float | None = None
        self._scale = 1.0
        self._errors_in_a_row = 0

    @abstractmethod
    async def poll(self) -> float:
        """Does one step. Returns the seconds to wait before the next, unless woken."""

    def budget(self, full: int) -> int:
        """The rows or bytes for one step: fewer after one has timed out, until others succeed."""
        return max(int(full * self._scale), 1)

    def notice(self, topics: Collection[str]) -> None:
        if self.name in topics:
            self.wake()

    def wake(self) -> None:
        self.wakeup.set()

    def problem(self) -> str | None:
        """Why this role is dead or stalled, if it is. Waiting for the database is neither."""
        if self._errors_in_a_row >= _FAILURES_OF_A_DEAD_ROLE:
            return f"the {self.name} keeps failing"
        began = self._step_began_at
        if began is not None and time.monotonic() - began > self.settings.stall_timeout:
            return f"the {self.name} has stalled"
        return None

    async def run(self) -> None:
        failures = 0
        while True:
            await self._wait_for_turn()
            self._step_began_at = time.monotonic()
            try:
                delay = await self.poll()
            except Pruned:
                self.process.leave()
                continue
            except (DatabaseUnavailableError, ConfigError) as error:
                self.process.lose_database(error)
                self.process.waiting_roles.add(self)
                if error.__cause__:  # it was sent, and may have been too large to finish in time
                    self._shrink_steps()
                longest_wait = 1.0
            except (Exception, asyncio.CancelledError) as error:
                if isinstance(error, asyncio.CancelledError) and _is_being_cancelled():
                    raise
                self._errors_in_a_row += 1
                self.process.hooks.report(self.name, error)
                longest_wait = 10.0
            else:
                if failures and self in self.process.waiting_roles:
                    self.process.stop_waiting(self)
                failures = self._errors_in_a_row = 0
                self._scale = min(self._scale * 1.1, 1)
                self.has_caught_up |= delay > 0
                longest_wait = 0
            finally:
                self._step_began_at = None

            if longest_wait:
                failures = min(failures + 1, 10)
                await asyncio.sleep(min(0.02 * 2**failures, longest_wait) * random.uniform(0.5, 1))
            else:
                await self.wakeup.wait(delay)

    def _shrink_steps(self) -> None:
        self._scale = max(self._scale / 4, _SMALLEST_SCALE)

    async def _wait_for_turn(self) -> None:
        await self.process.registered.wait()


def _is_being_cancelled() -> bool:
    """As opposed to having awaited something that was cancelled."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
