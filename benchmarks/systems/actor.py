"""The process under test: answers one JSON command a line. graphile/actor.js is its twin."""

import asyncio
import json
import random
import sys
import time
from importlib import import_module

import uvloop

from benchmarks.logs import discard_stdout
from benchmarks.systems import sources
from benchmarks.systems.adapter import Adapter, Handler, Setup
from benchmarks.systems.roster import AIOQUEUE, SYSTEMS, VERSIONS

ORDER_CONNECTIONS = 4
API_SECONDS = 0.02


def adapter_for(system: str, setup: Setup, handler: Handler) -> Adapter:
    if system in VERSIONS:
        sources.check_imported(SYSTEMS[system])
        system = AIOQUEUE.name
    return import_module(f"benchmarks.systems.{system}_adapter").ADAPTER(setup, handler)


class Actor:
    def __init__(self, system: str, setup: Setup) -> None:
        handler = self._handle_order if setup.reads_order else self._handle
        self.adapter = adapter_for(system, setup, handler)
        self._hold = setup.hold
        self._numbers: list[int] = []
        self._starts: list[float] = []
        self._expected = 0
        self._all_started = asyncio.Event()

    async def _handle(self, number: int) -> None:
        self._starts.append(time.monotonic())
        self._numbers.append(number)
        if len(self._numbers) == self._expected:
            self._all_started.set()
        if self._hold:
            await asyncio.sleep(3600)

    async def _handle_order(self, number: int) -> None:
        """Its "start" is noted last, and so is the time at which its work was done."""
        found = await self._orders.fetchval("SELECT id FROM orders WHERE id = $1", number)
        await asyncio.sleep(API_SECONDS)
        await self._handle(found)

    async def connect(self, install: bool) -> None:
        await self.adapter.connect(install)
        if self.adapter.setup.reads_order:
            # Imported late, so that asyncpg is no part of another worker's memory.
            from benchmarks.database import open_pool

            self._orders = await open_pool(self.adapter.setup.dsn, ORDER_CONNECTIONS)

    async def enqueue(self, count: int, callers: int) -> float:
        numbers = iter(range(count))

        async def call() -> None:
            for number in numbers:
                await self.adapter.enqueue(number)

        began = time.monotonic()
        await asyncio.gather(*(call() for _ in range(callers)))
        return time.monotonic() - began

    async def enqueue_many(self, count: int, batch: int) -> float:
        began = time.monotonic()
        for first in range(0, count, batch):
            await self.adapter.enqueue_many(range(first, min(first + batch, count)))
        return time.monotonic() - began

    async def trickle(self, count: int, pause: float) -> list[float]:
        """Enqueues with pauses and gives the time at which each call began."""
        calls = []
        for number in range(count):
            # Uneven, so as not to fall into step with a polling worker.
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))
            calls.append(time.monotonic())
            await self.adapter.enqueue(number)
        return calls

    async def work(self, expected: int) -> None:
        self._expected = expected
        self._worker = asyncio.create_task(self.adapter.work())

    async def wait(self) -> float:
        """Waits for the expected runs and gives the seconds since the first began."""
        started = asyncio.create_task(self._all_started.wait())
        await asyncio.wait([self._worker, started], return_when=asyncio.FIRST_COMPLETED)
        if self._worker.done():
            self._worker.result()  # raises if the worker crashed
        await started
        return time.monotonic() - self._starts[0]

    async def count(self) -> int:
        return len(self._numbers)

    async def numbers(self) -> list[int]:
        return self._numbers

    async def starts(self) -> list[float]:
        return self._starts


async def serve(system: str, setup: Setup) -> None:
    answers = discard_stdout()
    actor = Actor(system, setup)
    while line := await asyncio.to_thread(sys.stdin.readline):
        command, *arguments = json.loads(line)
        print(json.dumps(await getattr(actor, command)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], Setup(**json.loads(sys.argv[2]))))
