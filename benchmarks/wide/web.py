"""What enqueueing and an embedded worker cost a web application."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import aiohttp

from aioqueue import enqueue_many
from benchmarks.checks import expect_each_ran
from benchmarks.database import connected, settle
from benchmarks.percentiles import median_and_p99
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.children import web_app
from benchmarks.wide.rig import from_callers
from benchmarks.wide.shop import CONNECTIONS, Shop

WARM_UP = 100
IDLE_REQUESTS = 200
PAUSE = 0.002


async def transactions(trial: Trial) -> list[Figure]:
    shop = Shop(trial.dsn)
    await shop.install()
    async with shop.jobs:
        figures = await _with_and_without_job(shop.place_order, trial.size, "transactions/s")
        expect("jobs stored", await shop.jobs.admin.count(state="ready"), WARM_UP + trial.size)
    return figures


async def endpoint(trial: Trial) -> list[Figure]:
    """The application's own worker runs the jobs meanwhile."""
    await Shop(trial.dsn).install()
    async with _shop_client(trial) as client:

        async def order(with_job: bool) -> None:
            await _call(client, "POST", f"/orders?with_job={with_job}")

        figures = await _with_and_without_job(order, trial.size, "requests/s")
        await _probe_until(client, WARM_UP + trial.size)
        receipts = await _call(client, "GET", "/receipts")
    expect("receipts", len(receipts), WARM_UP + trial.size)
    expect("distinct receipts", len(set(receipts)), len(receipts))
    return figures


async def host_latency(trial: Trial) -> list[Figure]:
    shop = Shop(trial.dsn)
    await shop.install()
    async with shop.jobs, connected(trial.direct_dsn) as database:
        await shop.jobs.admin.pause("default")
        await enqueue_many([shop.send_receipt.prepare(number) for number in range(trial.size)])
        await settle(database)
        async with _shop_client(trial) as client:
            idle = [(await _probe(client))[0] for _ in range(IDLE_REQUESTS)]
            await shop.jobs.admin.resume("default")
            busy = await _probe_until(client, trial.size)
            expect_each_ran(await _call(client, "GET", "/receipts"), trial.size)
    return [*median_and_p99(idle, "idle"), *median_and_p99(busy, "draining")]


async def _with_and_without_job(
    order: Callable[[bool], Awaitable[None]], count: int, unit: str
) -> list[Figure]:
    async def per_second(with_job: bool, orders: int) -> float:
        return orders / await from_callers(CONNECTIONS, lambda _: order(with_job), range(orders))

    await per_second(True, WARM_UP)
    return [
        Figure("insert alone", await per_second(False, count), unit),
        Figure("insert and enqueue", await per_second(True, count), unit),
    ]


async def _probe(client: aiohttp.ClientSession) -> tuple[float, int]:
    """The time of a request that needs no database, and how many jobs have run."""
    await asyncio.sleep(PAUSE)
    began = time.monotonic()
    ran = await _call(client, "GET", "/receipts/count")
    return time.monotonic() - began, ran


async def _probe_until(client: aiohttp.ClientSession, jobs: int) -> list[float]:
    """The times of the requests made from the first job's run to the last's."""
    times, ran = [], 0
    while ran < jobs:
        seconds, ran = await _probe(client)
        if ran:
            times.append(seconds)
    return times


async def _call(client: aiohttp.ClientSession, method: str, path: str) -> Any:
    async with client.request(method, path, raise_for_status=True) as response:
        return await response.json()


def _shop_client(trial: Trial) -> AbstractAsyncContextManager[aiohttp.ClientSession]:
    return web_app(trial.system, "benchmarks.wide.shop:create_app", AIOQUEUE_DSN=trial.dsn)
