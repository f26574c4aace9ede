"""Runs the jobs of one task, and decides their outcomes. There is a class for each kind of task."""

import asyncio
import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import Context
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Any

from structlog.contextvars import bind_contextvars

from aioqueue import events
from aioqueue._core import errors, threads
from aioqueue._core.logs import log, logs_each_job
from aioqueue._core.text import printable
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker import frames, outcomes
from aioqueue._runtime.worker.execution import Execution, Interruption, current_execution
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.overdue import Overdue
from aioqueue._runtime.worker.slots import Slots
from aioqueue._tasks.declarations import TaskDefinition

_logged_job_id = Context().run(bind_contextvars, job_id=None)["job_id"].var
_log_fields = attrgetter("task", "queue", "attempt")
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
            if is_observed and execution.began is not None:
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


class ThreadRunner(Runner):
    def __init__(
        self,
        process: Process,
        task: TaskDefinition,
        overdue: Overdue,
        executor: Executor,
    ) -> None:
        super().__init__(process, task, overdue)
        self._executor = executor

    async def _call(self, execution: Execution, arguments: dict[str, Any]) -> Any:
        if execution.interruption:  # a middleware is trying again
            raise asyncio.CancelledError
        # From here on, so that what middleware does with finished work is not cut short.
        execution.can_be_cancelled = False
        # Even if a middleware cancels the wait, the job holds its slots until it really ends.
        result = await threads.run_to_its_end(
            partial(self._in_thread, execution, arguments), self._executor
        )
        if not inspect.isawaitable(result):
            return result
        execution.can_be_cancelled = True  # an async function under a decorator that is not
        if execution.interruption and execution.asyncio_task:
            execution.asyncio_task.cancel()
        return await result

    def _in_thread(self, execution: Execution, arguments: dict[str, Any]) -> Any:
        execution.is_in_thread = True
        try:
            return self._task.function(**arguments)
        finally:
            execution.is_in_thread = False


class Runners:
    """Starts each job as an asyncio task of its own, with its task's runner."""

    def __init__(self, process: Process, concurrency: int, overdue: Overdue) -> None:
        self._process = process
        self._overdue = overdue
        self._threads = ThreadPoolExecutor(concurrency, "aioqueue-job")
        self._by_task: dict[TaskDefinition, Runner] = {}

    def start(self, executions: list[Execution], slots: Slots) -> None:
        process = self._process
        create_task = process.client.loop.create_task
        is_observed = bool(process.hooks.listeners) or logs_each_job()
        slots.running.update(executions)
        for (name, queue, attempt), alike in groupby(executions, _log_fields):
            runner, context = self._runner_for(name), _blank_context(name, queue, attempt)
            for execution in alike:
                if runner:
                    run = runner.run(execution, slots, is_observed)
                    execution.asyncio_task = create_task(run, context=context.copy())
                else:  # it was renamed by hand while it was ready
                    execution.outcome = outcomes.released()
                    slots.note_end(execution)
        if process.stopping:
            for execution in executions:
                execution.interrupt(Interruption.SHUTDOWN)

    def close(self) -> None:
        """Lets the threads go, each once its job has ended."""
        self._threads.shutdown(wait=False)

    def _runner_for(self, name: str) -> Runner | None:
        task = self._process.declarations.tasks.get(name)
        if task and task not in self._by_task:
            self._by_task[task] = (
                LoopRunner(self._process, task, self._overdue)
                if task.is_async
                else ThreadRunner(self._process, task, self._overdue, self._threads)
            )
        return self._by_task[task] if task else None


@lru_cache(maxsize=4096)
def _blank_context(task: str, queue: str, attempt: int) -> Context:
    """Copying this is several times faster than binding the log fields for each job."""
    context = Context()
    context.run(bind_contextvars, task=task, queue=queue, attempt=attempt)
    return context


def _sealed(call: Callable[[], Awaitable[Any]]) -> Callable[[], Awaitable[Any]]:
    """A partial would pass the `job` of a mistaken `call_next(job)` on to the task."""

    def call_next() -> Awaitable[Any]:
        return call()

    return call_next
