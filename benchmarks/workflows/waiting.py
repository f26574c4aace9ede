"""Many suspended jobs: resuming them, and working beside them."""

import asyncio
import random
import time

from aioqueue import AioQueue, enqueue, step
from benchmarks.checks import any_rows, expect_each_ran, expect_rows, in_state, until_count
from benchmarks.comparison.drain import drain
from benchmarks.database import connected, settle
from benchmarks.percentiles import median_and_p99
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig, enqueue_in_bulk, from_callers
from benchmarks.workflows.compared import PAUSE

# Suspended jobs for each one that is drained.
SUSPENDED = 10
DAY = 86_400
SENDERS = 64


async def suspend_jobs(trial: Trial) -> list[Figure]:
    """Half of them sleep, and half wait for a signal."""
    rig, count = Rig(trial, concurrency=1000), SUSPENDED * trial.size
    never = rig.jobs.signal("never", int)

    @rig.jobs.task(name="idle")
    async def idle(number: int) -> None:
        rig.ran(number)
        if number % 2:
            await step.sleep("sleep", DAY)
        else:
            await step.wait("wait", never, number, timeout=DAY)

    await rig.jobs.migrate()
    async with connected(trial.direct_dsn) as database:
        async with rig.jobs.running():
            await enqueue_in_bulk(idle.prepare, count)
            await rig.until_settled(database, count)
            while await any_rows(database, "SELECT FROM aioqueue.notices"):
                await asyncio.sleep(0.1)
        # As jobs that had gathered over time would be.
        await database.execute("VACUUM ANALYZE")
    return []


async def drain_beside_suspended(trial: Trial) -> list[Figure]:
    figures = await drain(trial)
    async with connected(trial.direct_dsn) as database:
        await expect_rows(database, "suspended jobs", in_state("suspended"), SUSPENDED * trial.size)
    return figures


async def many_signals(trial: Trial) -> list[Figure]:
    """Every job is suspended before the first signal is sent."""
    rig = Rig(trial)
    go = rig.jobs.signal("go", int)

    @rig.jobs.task(name="waiter")
    async def waiter(number: int) -> None:
        rig.ran(await step.wait("go", go, number))

    await rig.fill(waiter.prepare)
    async with connected(trial.direct_dsn) as database:
        await settle(database)
        began = time.monotonic()
        async with rig.jobs.running():
            await until_count(database, in_state("suspended"), trial.size)
            suspended = time.monotonic()
            sending = await from_callers(SENDERS, lambda n: go.send(n, n), range(trial.size))
            ended = await rig.until_settled(database, trial.size)
    await rig.expect_state("finished")
    expect_each_ran(rig.numbers, trial.size)
    return [
        Figure("suspended", trial.size / (suspended - began), "jobs/s"),
        Figure("sent", trial.size / sending, "signals/s"),
        Figure("sent, resumed and finished", trial.size / (ended - suspended), "jobs/s"),
    ]


async def signal_from_elsewhere(trial: Trial, in_transaction: bool) -> list[Figure]:
    """The sender is another app, which shares only the database, as a web process would."""
    rig, sender = Rig(trial), AioQueue(trial.dsn)
    awaited, sent = rig.jobs.signal("go", float), sender.signal("go", float)

    @rig.jobs.task(name="waiter")
    async def waiter(number: int) -> float:
        sent_at = await step.wait("go", awaited, number)
        rig.ran(number)
        return time.monotonic() - sent_at

    await rig.jobs.migrate()
    delays = []
    async with rig.jobs.running(), sender, connected(trial.direct_dsn) as database:
        for number in range(trial.size):
            job = await enqueue(waiter, number)
            while not await any_rows(database, in_state("suspended")):
                await asyncio.sleep(0.002)
            await asyncio.sleep(PAUSE * random.uniform(0.5, 1.5))
            if in_transaction:
                async with database.transaction():
                    await sent.send(number, time.monotonic(), conn=database)
            else:
                await sent.send(number, time.monotonic())
            delays.append(await job.result())
    expect("runs", rig.numbers, list(range(trial.size)))
    return median_and_p99(delays)
