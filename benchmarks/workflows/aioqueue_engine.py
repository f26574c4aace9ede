"""aioqueue, with its defaults apart from the concurrency."""

from contextlib import AsyncExitStack

from aioqueue import AioQueue, Worker, enqueue, step
from benchmarks.checks import in_state
from benchmarks.wide.rig import enqueue_in_bulk
from benchmarks.workflows.engine import Engine


class AioQueueEngine(Engine):
    saved_steps = "SELECT FROM aioqueue.steps WHERE kind = 'run' AND saved_at IS NOT NULL"
    waiters = in_state("suspended")

    async def connect(self) -> None:
        jobs = self.jobs = AioQueue(self.dsn, workers=[Worker(concurrency=self.concurrency)])
        self.signal = jobs.signal("go", int)

        async def note(number: int) -> int:
            return self.log.ran(number)

        @jobs.task(name="steps")
        async def steps(first: int, count: int) -> int:
            return sum([await step.run(f"step {n}", note, first + n) for n in range(count)])

        @jobs.task(name="waiter")
        async def waiter(number: int) -> int:
            return self.log.ran(await step.wait("go", self.signal, number))

        child = jobs.task(name="child")(note)

        @jobs.task(name="parent")
        async def parent(count: int) -> int:
            return sum(await step.gather("children", [child.prepare(n) for n in range(count)]))

        self.workflows = {"steps": steps, "waiter": waiter, "parent": parent}
        self.contexts = AsyncExitStack()
        await jobs.migrate()

    async def enqueue_steps(self, firsts: range, count: int) -> None:
        steps = self.workflows["steps"]
        async with self.jobs:
            await enqueue_in_bulk(lambda n: steps.prepare(firsts[n], count), len(firsts))

    async def work(self) -> None:
        await self.contexts.enter_async_context(self.jobs.running())

    async def call(self, workflow: str, *arguments: int) -> int:
        job = await enqueue(self.workflows[workflow], *arguments)
        return await job.result()

    async def send(self, number: int) -> None:
        await self.signal.send(number, number)


ENGINE = AioQueueEngine
