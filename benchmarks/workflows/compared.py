"""Workflows that aioqueue and its peers all run. Each has one process, for callers and worker."""

import asyncio
import random
import time

import asyncpg

from benchmarks.checks import any_rows, expect_each_ran, expect_rows, until_none
from benchmarks.database import connected, settle
from benchmarks.percentiles import median_and_p99
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import from_callers
from benchmarks.workflows.engine import Engine, connect_engine

AT_ONCE = 100
STEPS = 3
WARM_UP_SIGNALS = 10
PAUSE = 0.01
START_UP = 0.3


async def backlog(trial: Trial) -> list[Figure]:
    """Times from the first step's start to the commit of the last workflow's outcome."""
    steps = trial.size * STEPS
    engine = await connect_engine(trial, AT_ONCE)
    await engine.enqueue_steps(range(0, steps, STEPS), STEPS)
    async with connected(trial.direct_dsn) as database:
        await settle(database)
        await any_rows(database, trial.system.unsettled)  # plans it before the clock starts
        await engine.work()
        await engine.log.until(steps)
        ended = await until_none(database, trial.system.unsettled)
        await _check_steps(trial, engine, database, trial.size, steps)
    _, began = engine.log.runs[0]
    return [Figure("", trial.size / (ended - began), "workflows/s")]


async def callers(trial: Trial) -> list[Figure]:
    """Each caller starts a workflow, waits for its result, and starts the next."""
    steps = trial.size * STEPS
    engine = await _working_engine(trial, AT_ONCE)

    async def call(first: int) -> None:
        expect("result", await engine.call("steps", first, STEPS), sum(range(first, first + STEPS)))

    seconds = await from_callers(AT_ONCE, call, range(0, steps, STEPS))
    async with connected(trial.direct_dsn) as database:
        await _check_steps(trial, engine, database, trial.size, steps)
    return [Figure("", trial.size / seconds, "workflows/s")]


async def long_workflow(trial: Trial) -> list[Figure]:
    engine = await _working_engine(trial, 1)
    began = time.monotonic()
    total = await engine.call("steps", 0, trial.size)
    seconds = time.monotonic() - began
    expect("result", total, sum(range(trial.size)))
    async with connected(trial.direct_dsn) as database:
        await _check_steps(trial, engine, database, 1, trial.size)
    return [Figure("", trial.size / seconds, "steps/s")]


async def fan_out(trial: Trial) -> list[Figure]:
    """Times from the parent's start to its result."""
    engine = await _working_engine(trial, AT_ONCE)
    began = time.monotonic()
    total = await engine.call("parent", trial.size)
    seconds = time.monotonic() - began
    expect("result", total, sum(range(trial.size)))
    async with connected(trial.direct_dsn) as database:
        await _check(trial, engine, database, trial.size + 1, trial.size)
    return [Figure("", trial.size / seconds, "children/s")]


async def signal_to_resume(trial: Trial) -> list[Figure]:
    """Times from calling send to the line after the wait, for one waiting workflow at a time."""
    engine = await _working_engine(trial, 1)
    signals = WARM_UP_SIGNALS + trial.size
    delays = []
    async with connected(trial.direct_dsn) as database:
        for number in range(signals):
            result = asyncio.create_task(engine.call("waiter", number))
            while not await any_rows(database, engine.waiters):
                await asyncio.sleep(0.002)
            # Uneven, so as not to fall into step with a polling worker.
            await asyncio.sleep(PAUSE * random.uniform(0.5, 1.5))
            sent = time.monotonic()
            await engine.send(number)
            expect("result", await result, number)
            _, resumed = engine.log.runs[number]
            delays.append(resumed - sent)
        await _check(trial, engine, database, signals, signals)
    return median_and_p99(delays[WARM_UP_SIGNALS:])


async def _working_engine(trial: Trial, concurrency: int) -> Engine:
    engine = await connect_engine(trial, concurrency)
    await engine.work()
    await asyncio.sleep(START_UP)
    return engine


async def _check(
    trial: Trial, engine: Engine, database: asyncpg.Connection, workflows: int, runs: int
) -> None:
    expect_each_ran(engine.log.numbers, runs)
    await expect_rows(database, "finished workflows", trial.system.finished, workflows)


async def _check_steps(
    trial: Trial, engine: Engine, database: asyncpg.Connection, workflows: int, steps: int
) -> None:
    await _check(trial, engine, database, workflows, steps)
    await expect_rows(database, "saved steps", engine.saved_steps, steps)
