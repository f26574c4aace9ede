"""What stands in for the worker's objects in a child, and passes their work on to it."""

import asyncio
import threading
from concurrent.futures import Future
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
        self.cause = job.cause
        self._line = line
        self._has_ended = False
        self._ending = threading.RLock()

    def end(self) -> None:
        """From now on the worker would take a request for one of the next job's."""
        with self._ending:
            self._has_ended = True

    @property
    def is_on_its_loop(self) -> bool:
        return False

    def call_from_thread(self, method: str, *arguments: Any) -> Any:
        answer = self._request("call_journal", method, *arguments)
        if answer is None:
            raise JobStateError("A step was called after its job's run had ended")
        return answer.result()

    async def report_progress(self, progress: dict[str, Any]) -> None:
        if answer := self._request("report_progress", progress):
            await asyncio.wrap_future(answer)

    def _request(self, method: str, *arguments: object) -> Future[Any] | None:
        """None for a thread that the job has left behind."""
        with self._ending:
            return None if self._has_ended else self._line.call(f"execution.{method}", *arguments)


class CurrentJobInChild(CurrentJob):
    @property
    def state(self) -> Any:
        if self._backend.hooks.resources:
            raise JobStateError(
                "What @jobs.resources yielded stays in the worker's process. A task with "
                'process=True can have its own, with Depends(..., per="process").'
            )
        return None
