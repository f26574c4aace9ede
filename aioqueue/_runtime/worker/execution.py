"""One claimed job, from its claim to its outcome."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from contextvars import Context, ContextVar
from enum import Enum, auto
from functools import lru_cache, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import orjson
from structlog.contextvars import bind_contextvars

from aioqueue import events
from aioqueue._core import errors
from aioqueue._core.logs import log
from aioqueue._core.text import printable
from aioqueue._runtime.worker import frames, outcomes, preflight, threads
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.progress import ProgressWriter
from aioqueue._store import executions
from aioqueue._store.connection.database import Row
from aioqueue._store.executions import ARGUMENTS, ATTEMPT, DETAILS, ID, QUEUE, SLOTS, TASK, WAITED
from aioqueue._tasks.declarations import TaskDefinition

if TYPE_CHECKING:
    from aioqueue._runtime.worker.role import WorkerRole

current_execution: ContextVar["Execution"] = ContextVar("aioqueue_execution")
_NO_DETAILS: Any = MappingProxyType({})
_logged_job_id = Context().run(bind_contextvars, job_id=None)["job_id"].var


@lru_cache(maxsize=4096)
def blank_context(task: str, queue: str, attempt: int) -> Context:
    """Copying this is several times faster than binding the log fields for each job."""
    context = Context()
    context.run(bind_contextvars, task=task, queue=queue, attempt=attempt)
    return context


def _sealed(call: Callable[[], Awaitable[Any]]) -> Callable[[], Awaitable[Any]]:
    """A partial would pass the `job` of a mistaken `call_next(job)` on to the task."""

    def call_next() -> Awaitable[Any]:
        return call()

    return call_next


class Interruption(Enum):
    TIMEOUT = auto()
    CANCEL = auto()
    SHUTDOWN = auto()
    PRUNED = auto()
    CUT_OFF = auto()


_OVERRULING = (Interruption.TIMEOUT, Interruption.CANCEL)
"""These decide the outcome even if the job goes on to return."""


class Execution:
    __slots__ = (
        "_can_be_cancelled", "_is_in_thread", "_progress", "began", "claim", "details", "duration",
        "interruption", "outcome", "result", "row", "runner", "worker",
    )  # fmt: skip

    def __init__(self, worker: "WorkerRole", row: Row, claim: int) -> None:
        self.worker = worker
        self.row = row
        self.claim = claim
        self.details: Any = _NO_DETAILS
        self.runner: asyncio.Task[None] | None = None
        self.interruption: Interruption | None = None
        self.began: float | None = None
        """When its task was called."""
        self.duration: float | None = None
        self.outcome: Outcome | None = None
        """None for a plain success."""
        self.result: str | None = None
        self._can_be_cancelled = self._is_in_thread = False
        self._progress: ProgressWriter | None = None

    @property
    def is_running(self) -> bool:
        """Safe in any thread, and true of a `def` job that has outlived the loop."""
        return self._is_in_thread or (self.runner is not None and self.worker.loop.is_running())

    @property
    def has_timed_out(self) -> bool:
        return self.interruption is Interruption.TIMEOUT

    async def run(self) -> None:
        row, worker = self.row, self.worker
        current_execution.set(self)
        _logged_job_id.set(row[ID])
        task = worker.tasks.get(row[TASK])
        timer = None
        try:
            if row[DETAILS] is not None or task is None or self.interruption:
                self.outcome = self._reason_not_to_start(task)
                if self.outcome:
                    return
            assert task is not None
            arguments = task.codec.decode(row[ARGUMENTS])
            if task.gates or row[SLOTS] is not None:
                self.outcome = preflight.wrong_slots(row, task, arguments)
                if self.outcome:
                    return
            if worker.is_observed or task.has_rate:
                self._announce_start(task)
            if task.timeout:
                timer = worker.loop.call_later(task.timeout, self._time_out)

            self.began = time.monotonic()
            self._can_be_cancelled = True
            if task.is_async and not worker.middleware:
                result = await task.function(**arguments)
            else:
                result = await self._call(task, arguments)
            self._can_be_cancelled = False

            if self.interruption and self.interruption in _OVERRULING:
                raise asyncio.CancelledError  # it is a thread, or it swallowed the real one
            if result is not None:
                self._keep(task, result)
        except BaseException as error:  # even SystemExit is only this job's failure
            self._can_be_cancelled = False
            self.outcome = self._outcome_of(task, error)
            if self.outcome.error is None:  # else after listeners have seen it
                frames.release(error)
        finally:
            self.runner = None  # a cycle, which would leave every job to the garbage collector
            if timer:
                timer.cancel()
                worker.overdue.discard(self)
            if worker.is_observed and self.began is not None:
                self.duration = time.monotonic() - self.began
            if self._progress:
                closing = asyncio.ensure_future(self._progress.close())
                closing.add_done_callback(lambda _: worker.collect(self))
            else:
                worker.collect(self)

    def interrupt(self, reason: Interruption) -> None:
        """Cancels the job once, so that its clean-up can await. A thread is only told."""
        if self.interruption is None:
            self.interruption = reason
            if self._can_be_cancelled and self.runner:
                self.runner.cancel()

    async def report_progress(self, progress: dict[str, Any]) -> None:
        process = self.worker.process
        self._progress = self._progress or ProgressWriter(
            partial(
                executions.write_progress,
                self.worker.database,
                self.row[ID],
                process.id,
                self.claim,
            )
        )
        await self._progress.report(progress)

    def _time_out(self) -> None:
        self.interrupt(Interruption.TIMEOUT)
        if self.interruption is not Interruption.CANCEL:
            self.interruption = Interruption.TIMEOUT  # no earlier interruption excuses it
        self.worker.overdue.add(self)

    def _reason_not_to_start(self, task: TaskDefinition | None) -> Outcome | None:
        if self.interruption:
            return self._outcome_of(task, asyncio.CancelledError())
        self.details = orjson.loads(self.row[DETAILS] or "{}")
        if delay := self.details.get("put_off"):
            return outcomes.released(delay)
        if task is None:
            return preflight.without_code(
                self.row, self.details, self.worker.settings.unknown_task_timeout
            )
        if crash := self.details.get("crash"):
            return self._outcome_of(task, getattr(errors, crash["type"])(crash["message"]))
        return None

    def _announce_start(self, task: TaskDefinition) -> None:
        row = self.row
        if task.has_rate:
            self.worker.collect_start(row[ID])
        self.worker.hooks.emit(
            events.JobStarted(row[ID], row[TASK], row[QUEUE], row[ATTEMPT], row[WAITED])
        )

    def _call(self, task: TaskDefinition, arguments: dict[str, Any]) -> Awaitable[Any]:
        call: Callable[[], Awaitable[Any]] = partial(task.function, **arguments)
        if not task.is_async:
            call = partial(self._call_in_thread, call)
        for middleware in reversed(self.worker.middleware):
            call = partial(middleware, self.worker.present(self), _sealed(call))
        return call()

    async def _call_in_thread(self, call: Callable[[], Any]) -> Any:
        if self.interruption:  # a middleware is trying again
            raise asyncio.CancelledError
        # From here on, so that what middleware does with finished work is not cut short.
        self._can_be_cancelled = False
        result = await threads.run_to_its_end(partial(self._in_thread, call), self.worker.threads)
        if not inspect.isawaitable(result):
            return result
        self._can_be_cancelled = True  # an async function under a decorator that is not
        if self.interruption and self.runner:
            self.runner.cancel()
        return await result

    def _in_thread(self, call: Callable[[], Any]) -> Any:
        self._is_in_thread = True
        try:
            return call()
        finally:
            self._is_in_thread = False

    def _keep(self, task: TaskDefinition, result: object) -> None:
        if inspect.iscoroutine(result) or inspect.isasyncgen(result):
            if inspect.iscoroutine(result):
                result.close()  # or Python warns of it too, whenever it is collected
            raise TypeError(
                f"{result.__qualname__} was returned instead of run. "
                "Is an await missing, in the task, a decorator or a @jobs.around?"
            )
        if not self.worker.keeps_finished:
            return
        try:
            self.result = task.codec.encode_result(result)
        except errors.ResultError as error:
            reason = printable(str(error), 2000)
            log.warning("the job succeeded, but its result is not kept", reason=reason)
            self.outcome = Outcome(events.JobFinished, extras={"result_error": reason})

    def _outcome_of(self, task: TaskDefinition | None, error: BaseException) -> Outcome:
        if self.interruption is Interruption.CANCEL:
            return Outcome(events.JobCancelled)
        if self.interruption is Interruption.TIMEOUT and task:
            overdue = errors.JobTimeoutError(f"Ran past its timeout of {task.timeout:g} seconds")
            overdue.__cause__ = error
            error = overdue
        elif self.interruption:
            return outcomes.released()
        if task is None or (isinstance(error, errors.ArgumentError) and self.began is None):
            return Outcome(events.JobFailed, error)  # another attempt would change nothing
        return outcomes.judge(task, error, self.row[ATTEMPT], self.worker.hooks)
