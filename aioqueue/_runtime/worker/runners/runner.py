"""Runs the jobs of one task, and decides their outcomes."""

import asyncio
import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextvars import Context
from functools import partial
from typing import Any

from structlog.contextvars import bind_contextvars

from aioqueue import events
from aioqueue._core import errors
from aioqueue._core.logs import log
from aioqueue._core.text import printable
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker import frames, outcomes
from aioqueue._runtime.worker.execution import Execution, Interruption, current_execution
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.overdue import Overdue
from aioqueue._runtime.worker.slots import Slots
from aioqueue._tasks.declarations import TaskDefinition

_logged_job_id = Context().run(bind_contextvars, job_id=None)["job_id"].var
_OVERRULING = (Interruption.TIMEOUT, Interruption.CANCEL)
"""These decide the outcome even if the job goes on to return."""


class Runner(ABC):
    def __init__(self, process: Process, task: TaskDefinition, overdue: Overdue) -> None:
        self._process = process
        self._hooks = process.hooks
        self._task = task
        self._overdue = overdue

    @abstractmethod
    def _call(self, execution: Execution, arguments: dict[str, Any]) -> Awaitable[Any]:
        """Calls the task's function."""

    async def run(self, execution: Execution, slots: Slots, is_observed: bool) -> None:
        current_execution.set(execution)
        _logged_job_id.set(execution.id)
        task, timer = self._task, None
        try:
            if execution.details or execution.interruption or execution.postponed_for is not None:
                execution.outcome = self._reason_not_to_start(execution)
                if execution.outcome:
                    return
            arguments = task.codec.decode(execution.arguments)
            if task.gates:
                execution.outcome = self._missing_slots(execution, arguments)
                if execution.outcome:
                    return
                if task.has_rate:
                    slots.note_start(execution)
            if is_observed:
                self._announce_start(execution)
            if task.timeout:
                timer = self._process.client.loop.call_later(
                    task.timeout, self._overdue.add, execution
                )

            execution.began = time.monotonic()
            execution.can_be_cancelled = True
            if self._hooks.middleware:
                result = await self._call_through_middleware(execution, arguments)
            else:
                result = await self._call(execution, arguments)
            execution.can_be_cancelled = False

            if execution.interruption and execution.interruption in _OVERRULING:
                raise asyncio.CancelledError  # it is a thread, or it swallowed the real one
            if result is not None:
                self._keep(execution, result)
        except BaseException as error:  # even SystemExit is only this job's failure
            execution.can_be_cancelled = False
            execution.outcome = self._outcome_of(execution, error)
            if execution.outcome.error is None:  # else after listeners have seen it
                frames.release(error)
        finally:
            # A cycle, which would leave every job to the garbage collector.
            execution.asyncio_task = None
            if timer:
                timer.cancel()
                self._overdue.discard(execution)
            if execution.began is not None:
                execution.duration = time.monotonic() - execution.began
            if execution.progress:
                closing = asyncio.ensure_future(execution.progress.close())
                closing.add_done_callback(lambda _: slots.note_end(execution))
            else:
                slots.note_end(execution)

    def _reason_not_to_start(self, execution: Execution) -> Outcome | None:
        if execution.interruption:
            return self._outcome_of(execution, asyncio.CancelledError())
        if execution.postponed_for is not None:
            return outcomes.released(execution.postponed_for)
        if crash := execution.details["unjudged_crash"]:
            return self._outcome_of(execution, getattr(errors, crash["type"])(crash["message"]))
        return None

    def _missing_slots(self, execution: Execution, arguments: dict[str, Any]) -> Outcome | None:
        """Sends a job back to compete for the slots that this code wants it to hold.

        That is how limits reach jobs that were enqueued by other code, or before a change.
        """
        task = self._task
        if task.codec.defaults:
            arguments = task.codec.defaults | arguments
        for gate in task.gates:
            key = gate.key(arguments)
            if key == execution.gate_key or key == execution.details.get("next_gate_key"):
                continue
            if key != gate.key(arguments):
                raise errors.ConfigError(f"A key of {task.name} differs from one call to the next")
            may_drop = execution.gate_key is None and execution.attempt == 1
            return outcomes.released(new_gates=task.admission(arguments, may_drop=may_drop))
        return None

    def _announce_start(self, job: Execution) -> None:
        self._hooks.emit(events.JobStarted(job.id, job.task, job.queue, job.attempt, job.waited))

    def _call_through_middleware(
        self, execution: Execution, arguments: dict[str, Any]
    ) -> Awaitable[Any]:
        call: Callable[[], Awaitable[Any]] = partial(self._call, execution, arguments)
        for middleware in reversed(self._hooks.middleware):
            call = partial(middleware, self._process.present(execution), _sealed(call))
        return call()

    def _keep(self, execution: Execution, result: object) -> None:
        if inspect.iscoroutine(result) or inspect.isasyncgen(result):
            if inspect.iscoroutine(result):
                result.close()  # or Python warns of it too, whenever it is collected
            raise TypeError(
                f"{result.__qualname__} was returned instead of run. "
                "Is an await missing, in the task, a decorator or a @jobs.around?"
            )
        if self._process.client.settings.keep_finished == 0:
            return
        try:
            execution.result = self._task.codec.encode_result(result)
        except errors.ResultError as error:
            reason = printable(str(error), 2000)
            log.warning("the job succeeded, but its result is not kept", reason=reason)
            execution.outcome = Outcome(events.JobFinished, extras={"result_error": reason})

    def _outcome_of(self, execution: Execution, error: BaseException) -> Outcome:
        task = self._task
        if execution.interruption is Interruption.CANCEL:
            return Outcome(events.JobCancelled)
        if execution.has_timed_out:
            overdue = errors.JobTimeoutError(f"Ran past its timeout of {task.timeout:g} seconds")
            overdue.__cause__ = error
            error = overdue
        elif execution.interruption:
            return outcomes.released()
        if isinstance(error, errors.ArgumentError) and execution.began is None:
            return Outcome(events.JobFailed, error)  # another attempt would change nothing
        return outcomes.judge(task, error, execution.attempt, self._hooks)


class LoopRunner(Runner):
    def _call(self, execution: Execution, arguments: dict[str, Any]) -> Awaitable[Any]:
        coroutine: Awaitable[Any] = self._task.function(**arguments)
        return coroutine


def _sealed(call: Callable[[], Awaitable[Any]]) -> Callable[[], Awaitable[Any]]:
    """A partial would pass the `job` of a mistaken `call_next(job)` on to the task."""

    def call_next() -> Awaitable[Any]:
        return call()

    return call_next
