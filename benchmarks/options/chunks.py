"""Jobs that are run together, and how full their chunks are."""

import asyncio
import secrets
import statistics
import time

from aioqueue import enqueue
from benchmarks.checks import expect_each_ran
from benchmarks.database import connected
from benchmarks.percentiles import median_and_p99
from benchmarks.scenario import Figure, Trial
from benchmarks.wide.rig import Rig, from_callers, rate

CALLERS = 64
WITHIN = 0.2
DIGITS = 10


class Embedder:
    """A chunked task whose texts begin with their job's number."""

    def __init__(self, trial: Trial, size: int, length: int = DIGITS) -> None:
        self.rig = Rig(trial)
        self.sizes: list[int] = []
        self.starts: dict[int, float] = {}
        self._trial, self._size = trial, size
        self._padding = secrets.token_urlsafe(length)[: length - DIGITS]

        @self.rig.jobs.chunked(name="embed", size=size, within=WITHIN)
        async def embed(texts: list[str]) -> list[int]:
            numbers = [int(text[:DIGITS]) for text in texts]
            self.sizes.append(len(numbers))
            self.starts.update(dict.fromkeys(numbers, time.monotonic()))
            self.rig.numbers += numbers
            return numbers

        self.task = embed

    def text(self, number: int) -> str:
        return f"{number:0{DIGITS}}{self._padding}"

    def fullness(self) -> Figure:
        return Figure("mean chunk", 100 * statistics.mean(self.sizes) / self._size, "% of size")

    async def until_checked(self) -> float:
        """Gives the time at which the last outcome was committed."""
        async with connected(self._trial.direct_dsn) as database:
            ended = await self.rig.until_settled(database, self._trial.size)
        await self.rig.expect_state("finished")
        expect_each_ran(self.rig.numbers, self._trial.size)
        return ended


async def backlog(trial: Trial, size: int, length: int = DIGITS) -> list[Figure]:
    embedder = Embedder(trial, size, length)
    filled = await embedder.rig.fill(lambda number: embedder.task.prepare(embedder.text(number)))
    return [filled, await embedder.rig.drain(), embedder.fullness()]


async def one_by_one(trial: Trial, size: int) -> list[Figure]:
    """Callers enqueue flat out while the worker runs."""
    embedder = Embedder(trial, size)
    await embedder.rig.jobs.migrate()
    async with embedder.rig.jobs.running():
        began = time.monotonic()
        await from_callers(
            CALLERS, lambda number: enqueue(embedder.task, embedder.text(number)), range(trial.size)
        )
        ended = await embedder.until_checked()
    return [rate("enqueued and run", trial.size, ended - began), embedder.fullness()]


async def arriving(trial: Trial, size: int, per_second: int) -> list[Figure]:
    embedder = Embedder(trial, size)
    await embedder.rig.jobs.migrate()
    calls = []
    async with embedder.rig.jobs.running():
        began = time.monotonic()
        for number in range(trial.size):
            await asyncio.sleep(began + number / per_second - time.monotonic())
            calls.append(time.monotonic())
            await enqueue(embedder.task, embedder.text(number))
        await embedder.until_checked()
    waits = [start - calls[number] for number, start in embedder.starts.items()]
    return [*median_and_p99(waits, "enqueue to start"), embedder.fullness()]
