"""Absurd, whose clients each have one connection."""

import asyncio
from functools import partial
from threading import Thread

from absurd_sdk import Absurd, AsyncAbsurd, AsyncTaskContext, TaskContext
from absurdctl import BUNDLED_SCHEMA_SQL
from psycopg import AsyncConnection

from benchmarks.database import connected
from benchmarks.workflows.engine import Engine

# Each claims its share of the concurrency, and runs those tasks in turn in its own thread. That
# beat 2, 5 or 10 such clients, thread pools, and 2 to 25 async clients, though some narrowly.
CLIENTS = 4
# Absurd only polls, by default every 0.25 s. A lone client can afford to do it all the time.
POLL, LONE_POLL = 0.02, 0.001
# The SDK's own wait for a result starts at this interval, but doubles it up to a second.
RESULT_POLL = 0.05


class AbsurdEngine(Engine):
    saved_steps = "SELECT FROM absurd.c_default"
    waiters = "SELECT FROM absurd.r_default WHERE state = 'sleeping'"

    async def connect(self) -> None:
        async with connected(self.dsn) as database:
            await database.execute(BUNDLED_SCHEMA_SQL)
        self.client = AsyncAbsurd(self.dsn)
        # A parent waits in its slot, so Absurd wants it in another queue than its children.
        self.parents = AsyncAbsurd(self.dsn, queue_name="parents")
        self.parents.register_task("parent")(self._parent)
        await self.client.create_queue()
        await self.parents.create_queue()

    def _worker(self) -> Absurd:
        worker = Absurd(self.dsn)

        @worker.register_task("steps")
        def steps(arguments: list[int], context: TaskContext) -> int:
            first, count = arguments
            return sum(
                context.step(f"step {n}", partial(self.log.ran, first + n)) for n in range(count)
            )

        @worker.register_task("waiter")
        def waiter(arguments: list[int], context: TaskContext) -> int:
            return self.log.ran(context.await_event(f"go {arguments[0]}"))

        @worker.register_task("child")
        def child(arguments: list[int], context: TaskContext) -> int:
            return self.log.ran(arguments[0])

        return worker

    async def _parent(self, arguments: list[int], context: AsyncTaskContext) -> int:
        async def spawn() -> list[str]:
            """In one transaction, which is also faster than a commit for each."""
            async with await AsyncConnection.connect(self.dsn) as connection:
                client = AsyncAbsurd(connection)
                return [await _spawn(client, "child", number) for number in range(arguments[0])]

        async def gather() -> int:
            """One checkpoint for all, where `await_task_result` would save one for each."""
            return sum([await _result(self.client, child) for child in children])

        children = await context.step("spawn", spawn)
        return await context.step("gather", gather)

    async def enqueue_steps(self, firsts: range, count: int) -> None:
        for first in firsts:
            await _spawn(self.client, "steps", first, count)

    async def work(self) -> None:
        clients = min(CLIENTS, self.concurrency)
        options = {
            "batch_size": self.concurrency // clients,
            "poll_interval": POLL if clients > 1 else LONE_POLL,
        }
        for _ in range(clients):
            Thread(target=self._worker().start_worker, kwargs=options, daemon=True).start()

    async def call(self, workflow: str, *arguments: int) -> int:
        if workflow == "parent":
            parent = await self.parents.spawn(workflow, arguments)
            await self.parents.work_batch()
            return await _result(self.parents, parent["task_id"])
        task_id = await _spawn(self.client, workflow, *arguments)
        await asyncio.sleep(RESULT_POLL)
        return await _result(self.client, task_id)

    async def send(self, number: int) -> None:
        await self.client.emit_event(f"go {number}", number)


async def _spawn(client: AsyncAbsurd, task: str, *arguments: int) -> str:
    spawned = await client.spawn(task, arguments, queue="default")
    return str(spawned["task_id"])


async def _result(client: AsyncAbsurd, task_id: str) -> int:
    while (snapshot := await client.fetch_task_result(task_id)).state != "completed":
        if snapshot.state == "failed":
            raise RuntimeError(snapshot.failure)
        await asyncio.sleep(RESULT_POLL)
    return snapshot.result


ENGINE = AbsurdEngine
