"""What stands in for the worker's objects in a child, and passes their work on to it."""

import asyncio
from typing import Any

from aioqueue._api.current import CurrentJob
from aioqueue._client.producer import Answer, Producer
from aioqueue._core.errors import JobStateError
from aioqueue._processes.task_child.line import Line
from aioqueue._runtime.children.messages import Run
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import Execution
from aioqueue._store.submissions import Receipt, Submission
from aioqueue._tasks.new_jobs import NewJob


class ProducerProxy(Producer):
    """So children need no connections, and their jobs share the worker's commits."""

    def __init__(self, line: Line) -> None:
        self._line = line

    def submit_one(self, job: NewJob, is_unique: bool) -> Answer:
        answer = self._line.call("process.client.producer.submit_one", job, is_unique)
        return asyncio.wrap_future(answer)

    async def submit(self, submission: Submission) -> Receipt:
        receipt: Receipt = await self._line.ask("process.client.producer.submit", submission)
        return receipt

    async def close(self) -> None:
        pass


class ExecutionProxy(Execution):
    def __init__(self, line: Line, process: Process, job: Run) -> None:
        super().__init__(
            process, job.claim, job.id, job.task, job.queue, job.arguments, job.attempt, 0, None
        )
        self.details = job.details
        self.has_ended = False
        self._line = line

    async def report_progress(self, progress: dict[str, Any]) -> None:
        if not self.has_ended:  # or a thread that it left behind would report for the next job
            await self._line.ask("execution.report_progress", progress)


class CurrentJobInChild(CurrentJob):
    @property
    def state(self) -> Any:
        if self._backend.hooks.resources:
            raise JobStateError(
                "What @jobs.resources yielded stays in the worker's process. A task with "
                'process=True can have its own, with Depends(..., per="process").'
            )
        return None
