"""The time from calling enqueue to the job's first line, on an idle worker."""

import asyncio
from contextlib import AsyncExitStack

from benchmarks.checks import expect_each_ran
from benchmarks.percentiles import median_and_p99
from benchmarks.scenario import Figure, Trial
from benchmarks.systems.adapter import Setup
from benchmarks.systems.remote import actor

START_UP = 0.5
PAUSE = 0.01
WARM_UP_JOBS = 10


async def latency(trial: Trial, embedded: bool) -> list[Figure]:
    setup = Setup(trial.dsn)
    jobs = WARM_UP_JOBS + trial.size
    async with AsyncExitStack() as stack:
        worker = await stack.enter_async_context(actor(trial.system, setup, install=True))
        await worker.ask("work", jobs)
        producer = (
            worker if embedded else await stack.enter_async_context(actor(trial.system, setup))
        )
        await asyncio.sleep(START_UP)
        calls = await producer.ask("trickle", jobs, PAUSE)
        await worker.ask("wait")
        numbers, starts = await worker.ask("numbers"), await worker.ask("starts")

    expect_each_ran(numbers, jobs)
    runs = zip(numbers, starts, strict=True)
    return median_and_p99(
        [start - calls[number] for number, start in runs if number >= WARM_UP_JOBS]
    )
