"""Oban for Python, the open-source edition."""

import psycopg
from oban import Job, Oban, worker
from oban.schema import install as install_schema

from benchmarks.systems.adapter import Adapter


class ObanAdapter(Adapter):
    driver = "psycopg"

    async def connect(self, install: bool) -> None:
        handler = self.handler

        @worker()
        class Numbered:
            async def process(self, job: Job) -> None:
                await handler(job.args["number"])

        self.new_job = Numbered.new
        # Pools of 4, 10 and 32 tie. A lone caller is fastest on one connection.
        size = min(self.setup.concurrency, 10)
        pool = await Oban.create_pool(self.setup.dsn, min_size=size, max_size=size)
        await pool.wait()
        if install:
            await install_schema(pool)
        # Shorter debounce intervals made no difference. The stager prompts the first fetch, so
        # its interval only shortens the untimed start.
        queues = {"default": self.setup.concurrency}
        self.oban = Oban(pool=pool, queues=queues, stager={"interval": 0.25})

    async def enqueue(self, number: int) -> None:
        await self.oban.enqueue(self.new_job({"number": number}))

    async def enqueue_on(self, connection: psycopg.AsyncConnection, number: int) -> None:
        await self.oban.enqueue(self.new_job({"number": number}), conn=connection)

    async def enqueue_many(self, numbers: range) -> None:
        await self.oban.enqueue_many([self.new_job({"number": number}) for number in numbers])

    async def work(self) -> None:
        await self.oban.start()


ADAPTER = ObanAdapter
