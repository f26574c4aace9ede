"""DBOS Transact, the open-source edition. Its `def` form is nearly twice as fast as its async one.

Given no Conductor key and no OTLP, it talks to nothing but the database.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, SetWorkflowID

from benchmarks.workflows.engine import Engine

QUEUE = "default"
# They share the GIL, so four drain a third faster than a thread for each workflow.
THREADS = 4
# The default is a second. From 0.02 to 0.1 ties.
POLL = 0.05


class DbosEngine(Engine):
    saved_steps = "SELECT FROM dbos.operation_outputs WHERE function_name = 'note'"
    # recv saves its timeout as a sleep before it waits.
    waiters = (
        "SELECT FROM dbos.workflow_status JOIN dbos.operation_outputs USING (workflow_uuid) "
        "WHERE status = 'PENDING' AND function_name = 'DBOS.sleep'"
    )

    async def connect(self) -> None:
        DBOS(
            config={
                "name": "benchmark",
                "system_database_url": self.dsn,
                "enable_otlp": False,
                "log_level": "WARNING",
                "max_executor_threads": THREADS,
                # Saves a round trip for each transaction. Smaller pools than its 20 gained nothing.
                "db_engine_kwargs": {"pool_pre_ping": False},
            }
        )

        @DBOS.step(name="note")
        def note(number: int) -> int:
            return self.log.ran(number)

        @DBOS.workflow(name="steps")
        def steps(first: int, count: int) -> int:
            return sum(note(first + n) for n in range(count))

        @DBOS.workflow(name="waiter")
        def waiter(number: int) -> int:
            return self.log.ran(DBOS.recv())

        @DBOS.workflow(name="child")
        def child(number: int) -> int:
            return self.log.ran(number)

        @DBOS.workflow(name="parent")
        def parent(count: int) -> int:
            # A quarter faster than through a queue.
            children = [DBOS.start_workflow(child, number) for number in range(count)]
            return sum(handle.get_result() for handle in children)

        self.workflows = {"steps": steps, "waiter": waiter, "parent": parent}
        self.callers = ThreadPoolExecutor(self.concurrency)
        self.has_backlog = False
        await asyncio.to_thread(DBOS.launch)

    async def enqueue_steps(self, firsts: range, count: int) -> None:
        self.has_backlog = True
        for first in firsts:
            await asyncio.to_thread(
                DBOS.enqueue_workflow, QUEUE, self.workflows["steps"], first, count
            )

    async def work(self) -> None:
        if self.has_backlog:  # nothing else uses the queue, whose polls would only cost time
            await DBOS.register_queue_async(
                QUEUE, worker_concurrency=self.concurrency, polling_interval_sec=POLL
            )

    async def call(self, workflow: str, *arguments: int) -> int:
        def run() -> int:
            with SetWorkflowID(f"{workflow}-{arguments[0]}"):
                return self.workflows[workflow](*arguments)

        return await asyncio.get_running_loop().run_in_executor(self.callers, run)

    async def send(self, number: int) -> None:
        await DBOS.send_async(f"waiter-{number}", number)


ENGINE = DbosEngine
