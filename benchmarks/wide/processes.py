"""Several worker processes share one backlog."""

import asyncio
from contextlib import AsyncExitStack
from itertools import chain
from typing import Any

from benchmarks.checks import expect_each_ran, expect_rows, until_none
from benchmarks.comparison.drain import fill
from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial
from benchmarks.systems.adapter import Setup
from benchmarks.systems.remote import actor


async def shared_drain(trial: Trial, processes: int) -> list[Figure]:
    setup, system = Setup(trial.dsn), trial.system
    await fill(trial, setup)
    async with AsyncExitStack() as stack, connected(trial.direct_dsn) as database:
        workers = [await stack.enter_async_context(actor(system, setup)) for _ in range(processes)]

        async def ask_all(command: str, *arguments: object) -> list[Any]:
            return await asyncio.gather(*(worker.ask(command, *arguments) for worker in workers))

        await settle(database)
        await ask_all("work", trial.size)
        while sum(await ask_all("count")) < trial.size:
            await asyncio.sleep(0.02)
        ended = await until_none(database, system.unsettled)

        began = min(chain.from_iterable(await ask_all("starts")))
        expect_each_ran(chain.from_iterable(await ask_all("numbers")), trial.size)
        await expect_rows(database, "finished jobs", system.finished, trial.size)
    return [Figure("", trial.size / (ended - began), "jobs/s")]
