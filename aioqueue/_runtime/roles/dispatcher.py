"""Moves due jobs on, admits blocked ones and resumes suspended ones."""

import asyncio

from aioqueue._core import clock
from aioqueue._runtime.role import Role
from aioqueue._store import dispatching

_SPACING = 0.003
"""From one step's start to the next, so that a trickle of work is gathered into fewer steps."""


class Dispatcher(Role):
    name = "dispatcher"
    _after: tuple[str | None, int | None] = (None, None)
    """The queue and priority that last had a share of a backlog of due jobs."""

    async def poll(self) -> float:
        began = clock.monotonic()
        database, size = self.database, self.budget(self.settings.dispatch_batch_size)
        step = await dispatching.dispatch(database, size, *self._after)
        self._after = step.after_queue, step.after_priority
        has_moved = step.has_moved
        if step.contested_keys:
            await dispatching.displace_holders(database, step.contested_keys, size)
        for follow_up in step.follow_ups():
            has_moved |= await follow_up(database, size)
        if has_moved:
            self.process.client.notifier.send(
                ("queues", "canceller") if step.has_cancellations else ("queues",)
            )
        await asyncio.sleep(_SPACING - (clock.monotonic() - began))
        if has_moved:
            return 0
        interval, next_in = self.settings.dispatch_interval, step.seconds_to_next
        return interval if next_in is None else min(next_in - _SPACING, interval)
