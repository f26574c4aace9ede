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
from aioqueue._client.sharing import FULL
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
_OVERRULING = (Interruption.TIMEOUT, Interruption.CANCEL, Interruption.SUSPEND)
"""These decide the outcome even if the job goes on to return."""
_CAUSE_WEIGHT = FULL // 25
"""Its size is not known before it is read, and may be several megabytes."""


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
        execution.asyncio_task = asyncio.current_task()
        try:
            arguments = self._admit(execution)
            if arguments is not None:
                if self._task.has_rate:
                    slots.note_start(execution)
                if is_observed:
                    self._announce_start(execution)
                if (result := await self._perform(execution, arguments)) is not None:
                    self._keep(execution, result)
        except BaseException as error:  # even SystemExit is only this job's failure
            self._fail(execution, error)
        finally:
            self._end(execution, slots)

    def _admit(self, execution: Execution) -> dict[str, Any] | None:
        """Enters the job's context. Returns its arguments, unless it has given it an outcome."""
        current_execution.set(execution)
        _logged_job_id.set(execution.id)
        task = self._task
        if execution.details or execution.interruption or execution.postponed_for is not None:
            execution.outcome = self._reason_not_to_start(execution)
            if execution.outcome:
                return None
            if self._hooks.context:
                self._hooks.context.restore(execution.metadata)
        arguments = task.codec.decode(execution.arguments)
        if task.gates or task.chunks:
            execution.outcome = self._missing_slots(execution, arguments)
            if execution.outcome:
                return None
        return arguments

    async def _perform(self, execution: Execution, arguments: dict[str, Any]) -> Any:
        """Calls the task through its middleware, and within its timeout."""
        task, timer = self._task, None
        if execution.details and "cause" in execution.metadata:
            await self._load_cause(execution)
        if task.timeout:
            timer = self._process.client.loop.call_later(task.timeout, self._overdue.add, execution)
        execution.began = time.monotonic()
        execution.can_be_cancelled = True
        try:
            try:
                if self._hooks.middleware:
                    result = await self._call_through_middleware(execution, arguments)
                else:
                    result = await self._call(execution, arguments)
            finally:
                if execution.journal:
                    await execution.journal.close()
        finally:
            execution.can_be_cancelled = False
            execution.duration = time.monotonic() - execution.began
            if timer:
                timer.cancel()
                self._overdue.discard(execution)
        if execution.interruption and execution.interruption in _OVERRULING:
            raise asyncio.CancelledError  # it is a thread, or it swallowed the real one
        if execution.journal and execution.journal.fault:
            raise execution.journal.fault
        return result

    def _fail(self, execution: Execution, error: BaseException) -> None:
        execution.outcome = self._outcome_of(execution, error)
        if execution.outcome.error is None:  # else after listeners have seen it
            frames.release(error)

    def _end(self, execution: Execution, slots: Slots) -> None:
        # Cycles, which would leave every job to the garbage collector.
        execution.asyncio_task = execution.journal = execution.chunk = None
        if execution.outcome:
            execution.outcome.add_handler(self._task, execution.arguments)
        if execution.progress:
            closing = asyncio.ensure_future(execution.progress.close())
            closing.add_done_callback(lambda _: slots.note_end(execution))
        else:
            slots.note_end(execution)

    async def _load_cause(self, execution: Execution) -> None:
        request = execution, execution.metadata["cause"]
        execution.cause = await self._process.ledger.causes.call(request, _CAUSE_WEIGHT)
        if execution.interruption:
            raise asyncio.CancelledError

    def _reason_not_to_start(self, execution: Execution) -> Outcome | None:
        if execution.interruption:
            return self._outcome_of(execution, asyncio.CancelledError())
        if execution.postponed_for is not None:
            return outcomes.released(execution.postponed_for)
        if execution.has_expired and not execution.details["unjudged_crash"]:
            return Outcome(events.JobDiscarded)
        if crash := execution.details["unjudged_crash"]:
            return self._outcome_of(execution, getattr(errors, crash["type"])(crash["message"]))
        return None

    def _missing_slots(self, execution: Execution, arguments: dict[str, Any]) -> Outcome | None:
        """Sends a job back to wait for the slots and the chunk that this code wants it to have.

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
            break
        else:
            group = execution.details.get("chunk_group")
            if not task.chunks or task.chunks.group(arguments) == group:
                return None
        may_drop = execution.gate_key is None and execution.attempt == 1
        return outcomes.released(new_gates=task.admission(arguments, may_drop=may_drop))

    def _announce_start(self, job: Execution) -> None:
        self._hooks.emit(events.JobStarted(job.id, job.task, job.queue, job.attempt, job.waited))

    def _call_through_middleware(
        self, execution: Execution, arguments: dict[str, Any]
    ) -> Awaitable[Any]:
        call: Callable[[], Awaitable[Any]] = partial(self._call, execution, arguments)
        for middleware in reversed(self._hooks.middleware):
            call = partial(middleware, self._process.present(execution), _sealed(call))
        return call()

    def _check_awaited(self, result: object) -> None:
        if inspect.iscoroutine(result) or inspect.isasyncgen(result):
            if inspect.iscoroutine(result):
                result.close()  # or Python warns of it too, whenever it is collected
            raise TypeError(
                f"{result.__qualname__} was returned instead of run. "
                "Is an await missing, in the task, a decorator or a @jobs.around?"
            )

    def _keep(self, execution: Execution, result: object) -> None:
        self._check_awaited(result)
        if not self._is_result_wanted(execution):
            return
        try:
            execution.result = self._task.codec.encode_result(result)
        except errors.ResultError as error:
            self._do_without_result(execution, error)

    def _is_result_wanted(self, execution: Execution) -> bool:
        is_child = bool(execution.details.get("parent_id"))
        return is_child or self._process.client.settings.keep_finished != 0

    def _do_without_result(self, execution: Execution, error: errors.ResultError) -> None:
        reason = printable(str(error), 2000)
        log.warning("the job succeeded, but its result is not kept", reason=reason)
        execution.outcome = Outcome(events.JobFinished, extras={"result_error": reason})

    def _outcome_of(self, execution: Execution, error: BaseException) -> Outcome:
        task, journal = self._task, execution.journal
        if execution.interruption is Interruption.CANCEL:
            return Outcome(events.JobCancelled)
        if journal and journal.fault:
            return Outcome(events.JobFailed, journal.fault)
        if execution.has_timed_out:
            overdue = errors.JobTimeoutError(f"Ran past its timeout of {task.timeout:g} seconds")
            overdue.__cause__ = error
            error = overdue
        elif execution.interruption:
            awaited = journal and journal.awaited
            return outcomes.suspended(awaited) if awaited else outcomes.released()
        if isinstance(error, errors.ArgumentError) and execution.began is None:
            return Outcome(events.JobFailed, error)  # another attempt would change nothing
        counted = execution.details.get("errors_by_rule")
        return outcomes.judge(task, error, execution.attempt, self._hooks, counted)


class LoopRunner(Runner):
    def _call(self, execution: Execution, arguments: dict[str, Any]) -> Awaitable[Any]:
        coroutine: Awaitable[Any] = self._task.function(**arguments)
        return coroutine


def _sealed(call: Callable[[], Awaitable[Any]]) -> Callable[[], Awaitable[Any]]:
    """A partial would pass the `job` of a mistaken `call_next(job)` on to the task."""

    def call_next() -> Awaitable[Any]:
        return call()

    return call_next
