"""One claimed job, from its claim to its outcome."""

import asyncio
import concurrent.futures
import threading
from contextvars import ContextVar
from enum import Enum, auto
from functools import partial
from types import MappingProxyType
from typing import Any

import orjson

from aioqueue._core import clock
from aioqueue._core.errors import JobStateError
from aioqueue._core.records import JobInfo
from aioqueue._runtime.process import Process
from aioqueue._runtime.steps.journal import Journal
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.progress import ProgressWriter
from aioqueue._store import claims
from aioqueue._store.exchanges import Answer

current_execution: ContextVar[Execution] = ContextVar("aioqueue_execution")
_NO_DETAILS: Any = MappingProxyType({})


class Interruption(Enum):
    TIMEOUT = auto()
    CANCEL = auto()
    SHUTDOWN = auto()
    PRUNED = auto()
    CUT_OFF = auto()
    SUSPEND = auto()
    """For its waits or, with none, to go on from its saved steps as soon as it can."""


class Execution:
    __slots__ = (
        "arguments", "asyncio_task", "attempt", "began", "can_be_cancelled", "cause", "chunk",
        "claim", "details", "duration", "gate_key", "id", "interruption", "is_in_thread", "journal",
        "outcome", "postponed_for", "process", "progress", "queue", "result", "task", "waited",
    )  # fmt: skip

    def __init__(
        self,
        process: Process,
        claim: int,
        id: int,
        task: str,
        queue: str,
        arguments: str,
        attempt: int,
        waited: float,
        gate_key: str | None,
    ) -> None:
        self.process = process
        self.claim = claim
        self.id = id
        self.task = task
        self.queue = queue
        self.arguments = arguments
        self.attempt = attempt
        self.waited = waited
        self.gate_key = gate_key
        self.details: Any = _NO_DETAILS
        """The database's type `job_details`, for a job out of the ordinary. Others may share it."""
        self.postponed_for: float | None = None
        self.asyncio_task: asyncio.Task[None] | None = None
        self.interruption: Interruption | None = None
        self.can_be_cancelled = self.is_in_thread = False
        self.progress: ProgressWriter | None = None
        self.journal: Journal | None = None
        self.chunk: Execution | None = None
        """The call that it is a part of, if its task is chunked."""
        self.cause: JobInfo | None = None
        """For a failure handler, the job that failed."""
        self.began: float | None = None
        """When its task was called."""
        self.duration: float | None = None
        self.outcome: Outcome | None = None
        """None for a plain success."""
        self.result: str | None = None

    @property
    def is_running(self) -> bool:
        """Safe in any thread, and true of a `def` job that has outlived the loop."""
        return self.is_in_thread or (
            self.asyncio_task is not None and _may_still_run(self.process.client.loop)
        )

    @property
    def has_timed_out(self) -> bool:
        return self.interruption is Interruption.TIMEOUT

    @property
    def has_expired(self) -> bool:
        """It may do so after its claim, while it waits for a child process."""
        return "expires_at" in self.details and self.details["expires_at"] <= clock.monotonic()

    @property
    def is_interrupted(self) -> bool:
        return self.interruption is not None

    @property
    def is_ending(self) -> bool:
        return self.interruption in (Interruption.TIMEOUT, Interruption.CANCEL)

    @property
    def is_stopping(self) -> bool:
        return self.process.stopping or self.is_interrupted

    @property
    def metadata(self) -> dict[str, Any]:
        return self.details.get("metadata") or {}

    def interrupt(self, reason: Interruption) -> None:
        """Cancels the job once, so that its clean-up can await. A thread is only told."""
        if self.interruption is None:
            self.interruption = reason
            if self.can_be_cancelled and self.asyncio_task:
                self.asyncio_task.cancel()
            if self.journal:
                self.journal.waits.cancel()
            if self.chunk:
                self.chunk.interrupt(reason)

    def suspend(self) -> None:
        """Unlike a stop, this holds even if the job goes on to return."""
        if asyncio.current_task() is self.asyncio_task:
            self.can_be_cancelled = False  # the step that asks for it raises by itself
        self.interrupt(Interruption.SUSPEND)
        if not self.is_ending:
            self.interruption = Interruption.SUSPEND

    def time_out(self) -> None:
        self.interrupt(Interruption.TIMEOUT)
        if self.interruption is not Interruption.CANCEL:
            self.interruption = Interruption.TIMEOUT  # no earlier interruption excuses it

    def open_journal(self) -> Journal:
        if self.journal is None:
            if self.asyncio_task is None:
                raise JobStateError("A step was called after its job's run had ended")
            self.journal = Journal(self, self.process.ledger, self.process.hooks)
        return self.journal

    @property
    def is_on_its_loop(self) -> bool:
        return asyncio._get_running_loop() is self.process.client.loop

    async def call_journal(self, method: str, *arguments: Any) -> Any:
        answer = getattr(self.open_journal(), method)(*arguments)
        return await answer if asyncio.iscoroutine(answer) else answer

    def call_from_thread(self, method: str, *arguments: Any) -> Any:
        """Calls a method of its journal, and blocks until that has returned."""
        call = self.call_journal(method, *arguments)
        try:
            return asyncio.run_coroutine_threadsafe(call, self.process.client.loop).result()
        except concurrent.futures.CancelledError:  # which `except Exception` would catch
            raise asyncio.CancelledError from None

    async def report_progress(self, progress: dict[str, Any]) -> None:
        database, process_id = self.process.client.database, self.process.id
        self.progress = self.progress or ProgressWriter(
            partial(claims.write_progress, database, self.id, process_id, self.claim)
        )
        if self.journal.is_replaying if self.journal else self.details.get("step_count"):
            self.progress.hold(progress)  # or it would go backwards after each wait
        else:
            await self.progress.report(progress)


def _may_still_run(loop: asyncio.AbstractEventLoop) -> bool:
    """A stopped loop may be started again, as by `asyncio.run`, until the program is exiting."""
    return loop.is_running() or (not loop.is_closed() and threading.main_thread().is_alive())


def executions_of(process: Process, serial: int, answer: Answer) -> list[Execution]:
    if not answer.ids:
        return []
    jobs = zip(
        answer.ids,
        answer.tasks,
        answer.queues,
        answer.arguments,
        answer.attempts,
        answer.seconds_waited,
        answer.gate_keys,
        strict=True,
    )
    executions = [
        Execution(process, serial, job_id, task, queue, arguments, attempt, waited, gate_key)
        for job_id, task, queue, arguments, attempt, waited, gate_key in jobs
    ]
    if answer.details or answer.postponements:
        by_id = dict(zip(answer.ids, executions, strict=True))
        for details in orjson.loads(answer.details or "[]"):
            for job_id in details.pop("job_ids"):
                by_id[job_id].details = details
            if details["expires_in"] is not None:
                details["expires_at"] = clock.monotonic() + details["expires_in"]
        for postponement in orjson.loads(answer.postponements or "[]"):
            by_id[postponement["job_id"]].postponed_for = postponement["seconds"]
    return executions
