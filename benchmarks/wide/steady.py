"""Enqueues and drains flat out for a long time, while retention clears finished jobs."""

import asyncio
import sys
import time

from aioqueue import AioQueue, Worker, enqueue_many
from benchmarks.checks import until_none
from benchmarks.database import connected
from benchmarks.scenario import Figure, Trial, expect, readable

WINDOWS = 10
BATCH = 500
LONGEST_BACKLOG = 5000
# With its indexes, and a partition as part of its table.
TABLE_MEGABYTES = """
    SELECT whole.relname, sum(pg_total_relation_size(part.oid))::float8 / 1e6
    FROM pg_class AS part
    JOIN pg_class AS whole ON whole.oid = coalesce(pg_partition_root(part.oid), part.oid)
    WHERE part.relnamespace = 'aioqueue'::regnamespace AND part.relkind = 'r'
    GROUP BY whole.relname ORDER BY whole.relname
"""
SMALLEST_SHOWN = 0.1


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
    figures = []
    async with jobs.running(), connected(trial.direct_dsn) as database:
        started = time.monotonic()
        for position in range(1, WINDOWS + 1):
            began, runs_before = time.monotonic(), total_runs
            while (elapsed := time.monotonic() - began) < window:
                first = len(runs)
                runs.extend(bytes(BATCH))
                await enqueue_many([plain.prepare(number) for number in range(first, len(runs))])
                await until_backlog_is(LONGEST_BACKLOG)
            at, speed = position * window, (total_runs - runs_before) / elapsed
            tables = dict(await database.fetch(TABLE_MEGABYTES))
            sizes = {"all tables": sum(tables.values())} | tables
            points = [Figure("throughput", speed, "jobs/s", at)] + [
                Figure(name, size, "MB", at)
                for name, size in sizes.items()
                if size >= SMALLEST_SHOWN
            ]
            line = "; ".join(f"{each.label} {readable(each.value)} {each.unit}" for each in points)
            print(f"at {at:.0f} s: {line}", file=sys.stderr)
            figures += points
        await until_backlog_is(0)
        ended = await until_none(database, trial.system.unsettled)
    expect("jobs that ran exactly once", runs.count(1), len(runs))
    return [Figure("", len(runs) / (ended - started), "jobs/s"), *figures]
