"""Runs a worker that may stall, for no longer than the trial's patience."""

import asyncio
import math
import time
from collections.abc import Callable

from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig, rate


class Watch(Rig):
    """Its worker is never stopped: the scenario's process ends with it running."""

    def __init__(self, trial: Trial, concurrency: int = 100) -> None:
        super().__init__(trial, concurrency)
        self._first_start = math.inf

    def ran(self, number: int) -> None:
        if not self.numbers:
            self._first_start = time.monotonic()
        self.numbers.append(number)

    async def start(self) -> None:
        async def work() -> None:
            async with self.jobs.running():
                await asyncio.Event().wait()

        async with connected(self._trial.direct_dsn) as database:
            await settle(database)
        self.began = time.monotonic()
        self._worker = asyncio.create_task(work())

    def elapsed(self) -> float:
        return time.monotonic() - self.began

    def is_patient(self) -> bool:
        if self._worker.done():
            self._worker.result()  # a crash is no stall
        return self.elapsed() < self._trial.patience

    async def until(self, condition: Callable[[], object]) -> bool:
        """False if patience ran out first."""
        while not condition() and self.is_patient():
            await asyncio.sleep(0.002)
        return bool(condition())

    async def progress(self, jobs: int) -> list[Figure]:
        """Starts the worker, and counts until all those jobs have started or time is up."""
        await self.start()
        await self.until(lambda: len(self.numbers) >= jobs)
        started = rate("starts", len(self.numbers), self.elapsed())
        expect("jobs that ran twice", len(self.numbers) - len(set(self.numbers)), 0)
        return [Figure("first start", self._first_start - self.began, "s"), started]
