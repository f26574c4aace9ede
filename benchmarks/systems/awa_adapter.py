"""awa, whose engine is Rust and calls the handlers on this loop."""

from dataclasses import dataclass
from typing import Any

from awa import AsyncClient, Job
from awa.bridge import insert_job

from benchmarks.systems.adapter import Adapter

# Enqueues are faster on a small pool than on 10 or 32 connections, but a worker stalls on it.
PRODUCER_CONNECTIONS = 4
WORKER_CONNECTIONS = 10
# Its ring of 16 tables turns every second by default, which drops the records that are checked.
ROTATION_MS = 30_000


@dataclass
class Numbered:
    number: int


class AwaAdapter(Adapter):
    driver = "asyncpg"

    async def connect(self, install: bool) -> None:
        self.client = AsyncClient(self.setup.dsn, max_connections=PRODUCER_CONNECTIONS)
        if install:
            await self.client.migrate()
            # Its faster engine, and the only one that takes COPY.
            await self.client.install_queue_storage()

    async def enqueue(self, number: int) -> None:
        await self.client.insert(Numbered(number))

    async def enqueue_on(self, connection: Any, number: int) -> None:
        await insert_job(connection, Numbered(number))

    async def enqueue_many(self, numbers: range) -> None:
        await self.client.enqueue_many_copy([Numbered(number) for number in numbers])

    async def work(self) -> None:
        self.worker = AsyncClient(self.setup.dsn, max_connections=WORKER_CONNECTIONS)

        @self.worker.task(Numbered)
        async def run(job: Job) -> None:
            await self.handler(job.args.number)

        # Without deadlines a claim is a little cheaper. Two or four claimers gained nothing.
        queue = {
            "name": "default",
            "max_workers": self.setup.concurrency,
            "deadline_duration_ms": 0,
        }
        # Polling more often than the default 200 ms halves the worst waits when idle.
        await self.worker.start(
            [queue], poll_interval_ms=10, queue_storage_queue_rotate_interval_ms=ROTATION_MS
        )


ADAPTER = AwaAdapter
