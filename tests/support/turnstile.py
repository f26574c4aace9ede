"""Lets a test count starts instead of timing them."""

import asyncio
from collections import Counter

from aioqueue import AioQueue, Worker
from tests.support.waiting import until


class Turnstile:
    """Jobs note their start, and then hold their slot until the test lets them end."""

    def __init__(self):
        self.starts = []
        self._permits = asyncio.Semaphore(0)

    async def enter(self, name):
        self.starts.append(name)
        await self._permits.acquire()

    async def fills(self, starts):
        await until(lambda: len(self.starts) >= starts)

    async def next_starts(self, count):
        """Ends that many jobs, and counts who starts in their place."""
        before = len(self.starts)
        self.let_end(count)
        await self.fills(before + count)
        return Counter(self.starts[before : before + count])

    def let_end(self, count):
        for _ in range(count):
            self._permits.release()


def app_with_slots(dsn, slots, **settings):
    """Its stop does not wait for the jobs that a turnstile still holds."""
    return AioQueue(dsn, workers=[Worker(concurrency=slots)], shutdown_timeout=0, **settings)
