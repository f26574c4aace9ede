"""Moves due jobs on, and admits blocked ones."""

import asyncio

from aioqueue._runtime.role import Role
from aioqueue._store import dispatching


class Dispatcher(Role):
    name = "dispatcher"

    async def poll(self) -> float:
        moved, next_in = await dispatching.dispatch(
            self.database, self.settings.dispatch_batch_size
        )
        if moved:
            self.process.client.notifier.send(("queues",))
            return 0
        await asyncio.sleep(0.002)  # gathers the wake-ups of a busy worker into one step
        interval = self.settings.dispatch_interval
        return interval if next_in is None else min(next_in - 0.002, interval)
