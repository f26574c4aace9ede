"""What the scenarios that host aioqueue share."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import asyncpg

from aioqueue import AioQueue, Call, Worker, enqueue_many
from benchmarks.checks import any_rows, expect_each_ran, expect_rows, in_state, until_none
from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial

Prepare = Callable[[int], Call[Any]]


def rate(label: str, jobs: int, seconds: float) -> Figure:
    return Figure(label, jobs / seconds, "jobs/s")


async def enqueue_in_bulk(prepare: Prepare, count: int, batch: int = 1000) -> None:
    for first in range(0, count, batch):
        await enqueue_many([prepare(number) for number in range(first, min(first + batch, count))])


async def from_callers(
    callers: int, call: Callable[[int], Awaitable[object]], numbers: Iterable[int]
) -> float:
    """Has that many callers share the numbers, and gives the seconds that they took."""
    turns = iter(numbers)

    async def caller() -> None:
        for number in turns:
            await call(number)

    began = time.monotonic()
    await asyncio.gather(*(caller() for _ in range(callers)))
    return time.monotonic() - began


class Rig:
    """An app whose tasks call `ran` with their job's number."""

    def __init__(
        self, trial: Trial, concurrency: int = 100, queues: str = "*", **settings: Any
    ) -> None:
        worker = Worker(queues=[queues], concurrency=concurrency)
        self.jobs = AioQueue(trial.dsn, workers=[worker], **settings)
        self.numbers: list[int] = []
        self._trial = trial

    def ran(self, number: int) -> None:
        """Safe to call from a thread."""
        self.numbers.append(number)

    async def fill(
        self, prepare: Prepare, batch: int = 1000, label: str = "enqueue_many"
    ) -> Figure:
        await self.jobs.migrate()
        async with self.jobs:
            began = time.monotonic()
            await enqueue_in_bulk(prepare, self._trial.size, batch)
            return rate(label, self._trial.size, time.monotonic() - began)

    async def drain(
        self,
        runs_each: int = 1,
        ending: str = "finished",
        meter: AbstractContextManager[None] | None = None,
    ) -> Figure:
        """Times from the worker's start, since the first claim of large jobs is no trifle."""
        size = self._trial.size
        async with connected(self._trial.direct_dsn) as database:
            await settle(database)
            await any_rows(database, self._trial.system.unsettled)  # plans it before the clock
            with meter or nullcontext():
                began = time.monotonic()
                async with self.jobs.running():
                    ended = await self.until_settled(database, size * runs_each)
        await self.expect_state(ending)
        expect_each_ran(self.numbers, size, runs_each)
        return rate("drain", size, ended - began)

    async def until_settled(self, database: asyncpg.Connection, runs: int) -> float:
        """Gives the time at which that many runs had their outcomes committed."""
        while len(self.numbers) < runs:
            await asyncio.sleep(0.002)
        return await until_none(database, self._trial.system.unsettled)

    async def expect_state(self, state: str) -> None:
        rows = f"{in_state(state)} AND queue <> 'callbacks'"
        async with connected(self._trial.direct_dsn) as database:
            await expect_rows(database, f"{state} jobs", rows, self._trial.size)
