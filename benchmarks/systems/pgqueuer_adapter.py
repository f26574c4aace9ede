"""pgqueuer, on asyncpg, with its default durable tables."""

import asyncpg
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Job, Queries, QueueManager

from benchmarks.database import open_pool
from benchmarks.systems.adapter import Adapter

# A small pool beat both one connection and pools of 10 and 32, for enqueueing and for draining.
POOL_SIZE = 4


class PgQueuerAdapter(Adapter):
    driver = "asyncpg"

    async def connect(self, install: bool) -> None:
        pool = await open_pool(self.setup.dsn, POOL_SIZE)
        self.queries = Queries(AsyncpgPoolDriver(pool))
        if install:
            await self.queries.install()

    def entrypoint(self, number: int) -> str:
        # Limits belong to entrypoints, so each key needs its own.
        return f"key-{number % self.setup.keys}" if self.setup.keys else "plain"

    async def enqueue(self, number: int) -> None:
        await self.queries.enqueue("plain", b"%d" % number)

    async def enqueue_on(self, connection: asyncpg.Connection, number: int) -> None:
        await Queries(AsyncpgDriver(connection)).enqueue("plain", b"%d" % number)

    async def enqueue_many(self, numbers: range) -> None:
        await self.queries.enqueue(
            [self.entrypoint(number) for number in numbers],
            [b"%d" % number for number in numbers],
            [0] * len(numbers),
        )

    async def work(self) -> None:
        async def run(job: Job) -> None:
            await self.handler(int(job.payload))

        manager = QueueManager(self.queries)
        limit = 1 if self.setup.keys else 0
        for key in range(self.setup.keys or 1):
            manager.entrypoint(self.entrypoint(key), concurrency_limit=limit)(run)
        # max_concurrent_tasks would halve the batch and make every dequeue count the picked jobs,
        # which costs a fifth of the speed. These jobs end before the next batch arrives, so the
        # batch size alone bounds how many run at once.
        await manager.run(batch_size=self.setup.concurrency)


ADAPTER = PgQueuerAdapter
