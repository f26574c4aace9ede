"""aioqueue, with its defaults apart from what the scenario prescribes."""

import asyncio
from contextlib import AsyncExitStack

import asyncpg

from aioqueue import AioQueue, Limit, Worker, enqueue, enqueue_many
from benchmarks.systems.adapter import Adapter


class AioQueueAdapter(Adapter):
    driver = "asyncpg"

    async def connect(self, install: bool) -> None:
        setup, handler = self.setup, self.handler
        retention = {} if setup.keep_finished else {"keep_finished": 0}
        self.jobs = AioQueue(
            setup.dsn, workers=[Worker(concurrency=setup.concurrency)], **retention
        )

        @self.jobs.task(name="plain")
        async def plain(number: int) -> None:
            await handler(number)

        @self.jobs.task(name="keyed", limit=Limit(1, key="{key}"))
        async def keyed(number: int, key: int) -> None:
            await handler(number)

        self.plain, self.keyed = plain, keyed
        if install:
            await self.jobs.migrate()
        self.contexts = AsyncExitStack()
        await self.contexts.enter_async_context(self.jobs)

    async def enqueue(self, number: int) -> None:
        await enqueue(self.plain, number)

    async def enqueue_on(self, connection: asyncpg.Connection, number: int) -> None:
        await enqueue(self.plain.using(conn=connection), number)

    async def enqueue_many(self, numbers: range) -> None:
        if keys := self.setup.keys:
            await enqueue_many([self.keyed.prepare(number, number % keys) for number in numbers])
        else:
            await enqueue_many([self.plain.prepare(number) for number in numbers])

    async def work(self) -> None:
        async with self.jobs.running():
            await asyncio.Event().wait()


ADAPTER = AioQueueAdapter
