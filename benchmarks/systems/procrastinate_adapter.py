"""procrastinate, on psycopg."""

import psycopg
from procrastinate import App, PsycopgConnector

from benchmarks.systems.adapter import Adapter


class ProcrastinateAdapter(Adapter):
    driver = "psycopg"

    async def connect(self, install: bool) -> None:
        # 4 connections drain faster than 2 or 10. A lone caller is fastest on one.
        size = min(self.setup.concurrency, 4)
        connector = PsycopgConnector(conninfo=self.setup.dsn, min_size=size, max_size=size)
        self.app = App(connector=connector)

        @self.app.task(name="numbered")
        async def numbered(number: int) -> None:
            await self.handler(number)

        self.task = numbered
        await self.app.open_async()
        if install:
            await self.app.schema_manager.apply_schema_async()

    async def enqueue(self, number: int) -> None:
        await self.task.defer_async(number=number)

    async def enqueue_on(self, connection: psycopg.AsyncConnection, number: int) -> None:
        await self.task.configure(connection=connection).defer_async(number=number)

    async def enqueue_many(self, numbers: range) -> None:
        if keys := self.setup.keys:
            # A batch shares one lock. Only set-up enqueues with keys, so this is never timed.
            for number in numbers:
                await self.task.configure(lock=str(number % keys)).defer_async(number=number)
        else:
            await self.task.batch_defer_async(*({"number": number} for number in numbers))

    async def work(self) -> None:
        await self.app.run_worker_async(
            concurrency=self.setup.concurrency,
            delete_jobs="never" if self.setup.keep_finished else "successful",
            install_signal_handlers=False,
        )


ADAPTER = ProcrastinateAdapter
