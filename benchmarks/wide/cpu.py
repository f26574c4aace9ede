"""The database's CPU time for jobs of 10 to 100 ms that are enqueued one by one."""

import asyncio
import random
import time
from contextlib import suppress
from typing import Self

import psutil

from aioqueue import Task, enqueue
from benchmarks.checks import expect_each_ran
from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial
from benchmarks.wide.rig import Rig

ARRIVALS_A_SECOND = 500


class Meter:
    """The CPU time that all the server's processes spend during a `with` block."""

    def __init__(self, postmaster: psutil.Process) -> None:
        self._postmaster = postmaster
        self.seconds = 0.0

    @classmethod
    async def of(cls, dsn: str) -> Self:
        async with connected(dsn) as database:
            return cls(psutil.Process(psutil.Process(database.get_server_pid()).ppid()))

    def __enter__(self) -> None:
        self._before = self._read()

    def __exit__(self, *_: object) -> None:
        self.seconds = self._read() - self._before

    def per_job(self, label: str, jobs: int) -> Figure:
        return Figure(label, 1e6 * self.seconds / jobs, "µs a job")

    def _read(self) -> float:
        while True:
            # A process that ends meanwhile moves its time to its parent's count, so read again.
            with suppress(psutil.NoSuchProcess):
                children = self._postmaster.children()
                times = [process.cpu_times() for process in [self._postmaster, *children]]
                return sum(t.user + t.system + t.children_user + t.children_system for t in times)


async def backlog(trial: Trial) -> list[Figure]:
    """The worker starts once all are enqueued."""
    rig, meter = Rig(trial), await Meter.of(trial.direct_dsn)
    wait = _waiting_task(rig, trial.size)
    await rig.jobs.migrate()
    async with rig.jobs:
        with meter:
            for number in range(trial.size):
                await enqueue(wait, number)
    enqueued = meter.per_job("enqueue", trial.size)
    await rig.drain(meter=meter)
    drained = meter.per_job("drain", trial.size)
    return [enqueued, drained, Figure("both", enqueued.value + drained.value, drained.unit)]


async def arriving(trial: Trial) -> list[Figure]:
    """The worker has slots to spare, and runs each job as it comes."""
    rig, meter = Rig(trial), await Meter.of(trial.direct_dsn)
    wait = _waiting_task(rig, trial.size)
    await rig.jobs.migrate()
    async with rig.jobs.running(), connected(trial.direct_dsn) as database:
        await settle(database)
        with meter:
            began = time.monotonic()
            for number in range(trial.size):
                await asyncio.sleep(began + number / ARRIVALS_A_SECOND - time.monotonic())
                await enqueue(wait, number)
            await rig.until_settled(database, trial.size)
    await rig.expect_state("finished")
    expect_each_ran(rig.numbers, trial.size)
    return [meter.per_job("", trial.size)]


def _waiting_task(rig: Rig, jobs: int) -> Task[[int], None]:
    lengths = random.Random(0)  # the same for every system
    waits = [lengths.uniform(0.01, 0.1) for _ in range(jobs)]

    @rig.jobs.task(name="wait")
    async def wait(number: int) -> None:
        rig.ran(number)
        await asyncio.sleep(waits[number])

    return wait
