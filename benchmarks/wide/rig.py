"""What the scenarios that host aioqueue share."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from aioqueue import AioQueue, Call, Worker, enqueue_many
from benchmarks.checks import expect_each_ran, expect_rows, until_none
from benchmarks.scenario import Figure, Trial
from benchmarks.server import connected, settle
from benchmarks.systems.roster import AIOQUEUE


def rate(label: str, jobs: int, seconds: float) -> Figure:
    return Figure(label, jobs / seconds, "jobs/s")


class Rig:
    """An app whose tasks call `ran` with their job's number."""

    def __init__(self, trial: Trial, concurrency: int = 100, queues: str = "*") -> None:
        self.jobs = AioQueue(trial.dsn, workers=[Worker(queues=[queues], concurrency=concurrency)])
        self._trial = trial
        self._numbers: list[int] = []

    def ran(self, number: int) -> None:
        """Safe to call from a thread."""
        self._numbers.append(number)

    async def fill(
        self, prepare: Callable[[int], Call[Any]], batch: int = 1000, label: str = "enqueue_many"
    ) -> Figure:
        size = self._trial.size
        await self.jobs.migrate()
        async with self.jobs:
            began = time.monotonic()
            for first in range(0, size, batch):
                numbers = range(first, min(first + batch, size))
                await enqueue_many([prepare(number) for number in numbers])
            return rate(label, size, time.monotonic() - began)

    async def drain(self, runs_each: int = 1, ending: str = "finished") -> Figure:
        """Times from the worker's start, since the first claim of large jobs is no trifle."""
        size = self._trial.size
        async with connected(self._trial.direct_dsn) as database:
            await settle(database)
            began = time.monotonic()
            async with self.jobs.running():
                while len(self._numbers) < size * runs_each:
                    await asyncio.sleep(0.002)
                ended = await until_none(database, AIOQUEUE.unsettled)
            await self.expect_state(ending)
        expect_each_ran(self._numbers, size, runs_each)
        return rate("drain", size, ended - began)

    async def expect_state(self, state: str) -> None:
        rows = f"SELECT FROM aioqueue.job_states WHERE state = '{state}' AND queue <> 'callbacks'"
        async with connected(self._trial.direct_dsn) as database:
            await expect_rows(database, f"{state} jobs", rows, self._trial.size)
