"""Enqueues and drains flat out for a long time, while retention clears finished jobs."""

import asyncio
import time

from aioqueue import AioQueue, Worker, enqueue_many
from benchmarks.checks import until_none
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.server import connected
from benchmarks.systems.roster import AIOQUEUE

WINDOWS = 10
BATCH = 500
LONGEST_BACKLOG = 5000
SCHEMA_BYTES = """
    SELECT sum(pg_total_relation_size(oid))::float8 FROM pg_class
    WHERE relnamespace = 'aioqueue'::regnamespace AND relkind = 'r'
"""


async def steady(trial: Trial) -> list[Figure]:
    """Retention is half a window, so every window after the first should look the same."""
    window = trial.size / WINDOWS
    jobs = AioQueue(trial.dsn, workers=[Worker(concurrency=100)], keep_finished=window / 2)
    runs = bytearray()  # by job; a list of tens of millions of numbers would take gigabytes
    total_runs = 0

    @jobs.task(name="plain")
    async def plain(number: int) -> None:
        nonlocal total_runs
        runs[number] += 1
        total_runs += 1

    async def until_backlog_is(most: int) -> None:
        while len(runs) - total_runs > most:
            await asyncio.sleep(0.002)

    await jobs.migrate()
    rates, sizes = [], []
    async with jobs.running(), connected(trial.direct_dsn) as database:
        for position in range(1, WINDOWS + 1):
            began, runs_before = time.monotonic(), total_runs
            while (elapsed := time.monotonic() - began) < window:
                first = len(runs)
                runs.extend(bytes(BATCH))
                await enqueue_many([plain.prepare(number) for number in range(first, len(runs))])
                await until_backlog_is(LONGEST_BACKLOG)
            label = f"to {position * window:.0f} s"
            rates.append(Figure(label, (total_runs - runs_before) / elapsed, "jobs/s"))
            sizes.append(Figure(label, await database.fetchval(SCHEMA_BYTES) / 1e6, "MB"))
        await until_backlog_is(0)
        await until_none(database, AIOQUEUE.unsettled)
    expect("jobs that ran exactly once", runs.count(1), len(runs))
    return rates + sizes
