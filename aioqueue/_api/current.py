"""What a running job can know and do about itself."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterable
from datetime import datetime
from functools import cached_property
from typing import Any

from aioqueue._api.handles import Batch, Job, jobs_of
from aioqueue._api.submitting import destination, listed_calls, submit
from aioqueue._api.task import Call
from aioqueue._client.backend import Backend
from aioqueue._core.errors import JobStateError
from aioqueue._core.records import JobInfo
from aioqueue._core.text import printable
from aioqueue._runtime.worker.execution import Execution, current_execution


class CurrentJob:
    """The running job, as its task and middleware see it. Made by `current_job`."""

    def __init__(self, backend: Backend, execution: Execution) -> None:
        self._backend = backend
        self.execution = execution
        self.id: int = execution.id
        self.task: str = execution.task
        self.queue: str = execution.queue
        self.attempt: int = execution.attempt
        """From 1."""

    def __repr__(self) -> str:
        return f"<CurrentJob {self.id} of {self.task}>"

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """By name, with the defaults. They are a copy: the task does not see a change."""
        codec = self._backend.declarations.tasks[self.task].codec
        return codec.defaults | codec.decode(self.execution.arguments)

    @property
    def cause(self) -> JobInfo | None:
        """In a failure handler, the job that failed."""
        return self.execution.cause

    @property
    def state(self) -> Any:
        """What `@jobs.resources` yielded."""
        return self.execution.process.state

    @property
    def stopping(self) -> bool:
        """Whether the job should wind up: for a shutdown, its timeout or a cancellation."""
        return self.execution.interruption is not None or self.execution.process.stopping

    @property
    def tick(self) -> datetime | None:
        """For a recurring job, the time that it was scheduled for, however late it runs."""
        tick = self.execution.metadata.get("tick")
        return datetime.fromisoformat(tick) if tick else None

    @property
    def batch(self) -> CurrentBatch | None:
        """The batch that this job is a member or a callback of."""
        execution = self.execution
        batch_id = execution.details.get("batch_id") or execution.metadata.get("batch")
        return CurrentBatch(self._backend, batch_id, execution) if batch_id else None

    async def progress(
        self, done: float, total: float | None = None, note: str | None = None
    ) -> None:
        """Reports progress for `job.info()`. Call it as often as you like: writes are throttled."""
        if not math.isfinite(done) or not math.isfinite(total or 0):
            raise ValueError("Progress must be given in finite numbers")
        await self.execution.report_progress(
            {
                "done": _number(done),
                "total": None if total is None else _number(total),
                "note": None if note is None else printable(str(note), 1000),
            }
        )

    def progress_sync(
        self, done: float, total: float | None = None, note: str | None = None
    ) -> None:
        """`progress` for a `def` task."""
        _from_thread(self.execution, self.progress, done, total, note)


class CurrentBatch(Batch):
    """The running job's batch, which it may add to."""

    def __init__(self, backend: Backend, batch_id: int, execution: Execution) -> None:
        super().__init__(backend, batch_id)
        self.execution = execution

    async def add(self, calls: Iterable[Call[Any]], conn: object = None) -> list[Job[Any]]:
        """Adds members. The batch cannot finish first, since the job that adds them is one."""
        listed = listed_calls(calls)
        if not listed:
            return []
        backend, conn = destination(listed, conn)
        receipt = await submit(backend, listed, conn, batch=self.id)
        return jobs_of(backend, receipt)

    def add_sync(self, calls: Iterable[Call[Any]]) -> list[Job[Any]]:
        """`add` for a `def` task."""
        return _from_thread(self.execution, self.add, listed_calls(calls))


def current_job() -> CurrentJob:
    """The job that this code runs in. Raises JobStateError outside one."""
    execution = current_execution.get(None)
    if execution is None:
        raise JobStateError("current_job() was called outside a running job")
    job = execution.process.present(execution)
    assert isinstance(job, CurrentJob)
    return job


def _from_thread[R](
    execution: Execution, method: Callable[..., Coroutine[Any, Any, R]], *arguments: object
) -> R:
    if asyncio._get_running_loop():
        name = method.__name__
        raise RuntimeError(f"{name}_sync would block this event loop. Use `await {name}`.")
    return asyncio.run_coroutine_threadsafe(
        method(*arguments), execution.process.client.loop
    ).result()


def _number(value: float) -> float:
    return value if isinstance(value, int) and value.bit_length() < 64 else float(value)
