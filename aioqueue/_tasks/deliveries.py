"""Runs the calls of an async listener, in bounded memory however slow it is."""

import asyncio
import inspect
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context
from typing import NamedTuple

from aioqueue._core.spawning import spawn
from aioqueue.events import Event

MOST_RUNNING = 1000
# A burst of any size is queued: only a backlog that is both long and old refuses more.
LONG_BACKLOG = 1000
LONGEST_WAIT = 5.0
LONGEST_RUN = 60.0
"""While events are being dropped. Otherwise calls that never return would block all later ones."""


class _Delivery(NamedTuple):
    event: Event
    call: Awaitable[object]
    context: Context
    queued_at: float


class Deliveries:
    """The unfinished calls of one listener on one event loop."""

    def __init__(
        self,
        name: str,
        report: Callable[[Event, BaseException], None],
        on_idle: Callable[[], object],
    ) -> None:
        self.running: dict[asyncio.Task[None], float] = {}
        """When each began, oldest first."""
        self._name = name
        self._report = report
        self._on_idle = on_idle
        self._backlog: deque[_Delivery] = deque()
        self._has_dropped = False

    def add(self, event: Event, call: Awaitable[object]) -> None:
        now, backlog = time.monotonic(), self._backlog
        delivery = _Delivery(event, call, copy_context(), now)
        if len(self.running) < MOST_RUNNING:
            self._start(delivery)
        elif len(backlog) < LONG_BACKLOG or now - backlog[0].queued_at < LONGEST_WAIT:
            backlog.append(delivery)
        else:
            self._drop(delivery)

    def cancel(self) -> None:
        while self._backlog:
            _close(self._backlog.pop().call)
        for task in self.running.keys() - {asyncio.current_task()}:
            task.cancel()

    def _drop(self, delivery: _Delivery) -> None:
        _close(delivery.call)
        for task, began in self.running.items():
            if delivery.queued_at - began < LONGEST_RUN:
                break
            task.cancel()
        if not self._has_dropped:
            self._has_dropped = True
            problem = f"The listener {self._name} hangs or is too slow, so it is missing events"
            self._report(delivery.event, TimeoutError(problem))

    def _start(self, delivery: _Delivery) -> None:
        task = spawn(self._run(delivery), delivery.context)
        self.running[task] = time.monotonic()
        task.add_done_callback(self._start_next)

    def _start_next(self, ended: asyncio.Task[None]) -> None:
        del self.running[ended]
        if self._backlog:
            self._start(self._backlog.popleft())
        elif not self.running:
            self._on_idle()

    async def _run(self, delivery: _Delivery) -> None:
        try:
            await delivery.call
        except (Exception, SystemExit) as error:
            self._report(delivery.event, error)


def _close(call: Awaitable[object]) -> None:
    """Or Python warns that it was never awaited."""
    if inspect.iscoroutine(call):
        call.close()
