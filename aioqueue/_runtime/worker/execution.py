"""One claimed job, from its claim to its outcome."""

import asyncio
from contextvars import ContextVar
from enum import Enum, auto
from functools import partial
from types import MappingProxyType
from typing import Any

import orjson

from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.progress import ProgressWriter
from aioqueue._store import claims
from aioqueue._store.exchanges import Answer

current_execution: ContextVar["Execution"] = ContextVar("aioqueue_execution")
_NO_DETAILS: Any = MappingProxyType({})


class Interruption(Enum):
    TIMEOUT = auto()
    CANCEL = auto()
    SHUTDOWN = auto()
    PRUNED = auto()
    CUT_OFF = auto()


class Execution:
    __slots__ = (
        "arguments", "asyncio_task", "attempt", "began", "can_be_cancelled", "claim", "details",
        "duration", "gate_key", "id", "interruption", "is_in_thread", "outcome", "postponed_for",
        "process", "progress", "queue", "result", "task", "waited",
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
        """The database's type `job_details`, for a job that is out of the ordinary."""
        self.postponed_for: float | None = None
        self.asyncio_task: asyncio.Task[None] | None = None
        self.interruption: Interruption | None = None
        self.can_be_cancelled = self.is_in_thread = False
        self.progress: ProgressWriter | None = None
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
            self.asyncio_task is not None and self.process.client.loop.is_running()
        )

    @property
    def has_timed_out(self) -> bool:
        return self.interruption is Interruption.TIMEOUT

    def interrupt(self, reason: Interruption) -> None:
        """Cancels the job once, so that its clean-up can await. A thread is only told."""
        if self.interruption is None:
            self.interruption = reason
            if self.can_be_cancelled and self.asyncio_task:
                self.asyncio_task.cancel()

    def time_out(self) -> None:
        self.interrupt(Interruption.TIMEOUT)
        if self.interruption is not Interruption.CANCEL:
            self.interruption = Interruption.TIMEOUT  # no earlier interruption excuses it

    async def report_progress(self, progress: dict[str, Any]) -> None:
        database, process_id = self.process.client.database, self.process.id
        self.progress = self.progress or ProgressWriter(
            partial(claims.write_progress, database, self.id, process_id, self.claim)
        )
        await self.progress.report(progress)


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
            by_id[details["job_id"]].details = details
        for postponement in orjson.loads(answer.postponements or "[]"):
            by_id[postponement["job_id"]].postponed_for = postponement["seconds"]
    return executions
