"""A web process takes orders, and a worker process does some real work for each."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks.checks import expect_each_ran, expect_rows, until_none
from benchmarks.database import connected, settle
from benchmarks.percentiles import median_and_p99
from benchmarks.scenario import Figure, Trial
from benchmarks.systems.adapter import Setup
from benchmarks.systems.remote import actor
from benchmarks.wide.children import web_app
from benchmarks.wide.cpu import Meter
from benchmarks.wide.rig import from_callers

Order = Callable[[int], Awaitable[None]]
Load = Callable[[Order, range], Awaitable[None]]

CLIENTS = 16
WARM_UP = 200
APP = "benchmarks.comparison.orders_app:create_app"
CREATE = "CREATE TABLE orders (id integer PRIMARY KEY, placed_at timestamptz DEFAULT now())"


async def orders_flat_out(trial: Trial) -> list[Figure]:
    """A worker that falls behind leaves the web process more CPU, so both rates matter."""
    rates, costs = await _measure(trial, _flat_out)
    return rates + costs


async def orders_paced(trial: Trial, per_second: int) -> list[Figure]:
    _, costs = await _measure(trial, partial(_paced, per_second=per_second))
    return costs


async def _flat_out(order: Order, numbers: range) -> None:
    await from_callers(CLIENTS, order, numbers)


async def _paced(order: Order, numbers: range, per_second: int) -> None:
    """No request waits for the one before it."""
    began = time.monotonic()
    async with asyncio.TaskGroup() as requests:
        for position, number in enumerate(numbers):
            await asyncio.sleep(began + position / per_second - time.monotonic())
            requests.create_task(order(number))


async def _measure(trial: Trial, load: Load) -> tuple[list[Figure], list[Figure]]:
    system, total = trial.system, WARM_UP + trial.size
    meter = await Meter.of(trial.direct_dsn)
    sent: dict[int, float] = {}
    async with (
        connected(trial.direct_dsn) as database,
        actor(system, Setup(trial.dsn, reads_order=True), install=True) as worker,
        web_app(system, APP, SYSTEM=system.name, DSN=trial.dsn) as client,
    ):

        async def order(number: int) -> None:
            sent[number] = time.monotonic()
            async with client.post(f"/orders/{number}", raise_for_status=True) as response:
                await response.read()

        await database.execute(CREATE)
        await worker.ask("work", total)
        await _flat_out(order, range(WARM_UP))
        while await worker.ask("count") < WARM_UP:
            await asyncio.sleep(0.01)
        await settle(database)

        with meter:
            began = time.monotonic()
            await load(order, range(WARM_UP, total))
            answered = time.monotonic()
            await worker.ask("wait")
            settled = await until_none(database, system.unsettled.format(jobs=total), pause=0.01)

        numbers, ends = await worker.ask("numbers"), await worker.ask("starts")
        expect_each_ran(numbers, total)
        await expect_rows(database, "finished jobs", system.finished, total)

    runs = zip(numbers, ends, strict=True)
    waits = [end - sent[number] for number, end in runs if number >= WARM_UP]
    rates = [
        Figure("answered", trial.size / (answered - began), "requests/s"),
        Figure("completed", trial.size / (settled - began), "requests/s"),
    ]
    costs = [*median_and_p99(waits, "to completion"), meter.per_job("database CPU", trial.size)]
    return rates, costs
