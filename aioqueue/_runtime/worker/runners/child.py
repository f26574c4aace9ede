"""Runs the jobs of a task with `process=True` in child processes."""

import asyncio
import sys
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aioqueue._core.errors import ResultError
from aioqueue._runtime.children import logs
from aioqueue._runtime.children.child import Child
from aioqueue._runtime.children.messages import Done, Load, Run
from aioqueue._runtime.children.pool import ChildPool
from aioqueue._runtime.children.references import Reference
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import Execution, Interruption
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.overdue import Overdue
from aioqueue._runtime.worker.runners.runner import Runner
from aioqueue._runtime.worker.slots import Slots
from aioqueue._store.connection import passwords
from aioqueue._tasks.declarations import TaskDefinition
from aioqueue._tasks.dependencies import overrides

_STOP_CHECK_INTERVAL = 0.05
_SETTINGS = ("dsn", "schema", "secret_keys", "listen", "keep_finished", "database_timeout")


@dataclass(slots=True)
class _Seat:
    child: Child | None = None
    problem: BaseException | None = None
    """What kept the job from getting a child."""
    in_use: asyncio.Lock = field(default_factory=asyncio.Lock)
    """A middleware may call the task twice at once."""


_seat: ContextVar[_Seat] = ContextVar("aioqueue_seat")


class ChildRunner(Runner):
    def __init__(self, process: Process, task: TaskDefinition, overdue: Overdue) -> None:
        super().__init__(process, task, overdue)
        self._pool = process.children = process.children or _new_pool(process)

    async def run(self, execution: Execution, slots: Slots, is_observed: bool) -> None:
        """The job starts, for its timeout, its rate and its listeners, once it has a child."""
        execution.asyncio_task = asyncio.current_task()
        _seat.set(seat := _Seat())
        is_seated = False
        try:
            if not execution.interruption and execution.postponed_for is None:
                execution.can_be_cancelled = True
                is_seated = await self._pool.seats.acquire()
                if not self._process.stopping:
                    await self._prepare(seat)
        except BaseException as error:
            seat.problem = error
        execution.can_be_cancelled = False
        if self._process.stopping:
            execution.interrupt(Interruption.SHUTDOWN)
        try:
            await super().run(execution, slots, is_observed)
        finally:
            if seat.child:
                self._pool.give_back(seat.child)
            if is_seated:
                self._pool.seats.release()

    async def _call(self, execution: Execution, arguments: dict[str, Any]) -> Any:
        seat = _seat.get()
        async with seat.in_use:
            if execution.interruption:  # a middleware is trying again
                raise asyncio.CancelledError
            if problem := seat.problem:
                seat.problem = None
                raise problem
            execution.can_be_cancelled = True
            child = await self._prepare(seat)
            child.order(self._job(execution), execution, copy_context())
            try:
                await self._wait(child)
            except asyncio.CancelledError:
                execution.can_be_cancelled = False
                is_suspended = execution.interruption is Interruption.SUSPEND
                await child.wind_up(execution.interruption, is_spared=is_suspended)
                if not execution.interruption:  # a middleware has cancelled the wait
                    raise
            # So that what middleware does with finished work is not cut short.
            execution.can_be_cancelled = False
            return self._result_of(execution, child.conclusion("that ran this job"))

    def _outcome_of(self, execution: Execution, error: BaseException) -> Outcome:
        outcome = super()._outcome_of(execution, error)
        if execution.began is not None:  # it can do its worker no harm, so it is no suspect
            outcome.extras["has_crashed"] = False
        return outcome

    async def _prepare(self, seat: _Seat) -> Child:
        """Finds a child that has imported the task."""
        if not (seat.child and seat.child.is_usable):
            seat.child = self._pool.take()
        if self._task.name not in seat.child.tasks:
            await seat.child.load(self._load(), self._process.client.settings.stall_timeout)
        return seat.child

    def _load(self) -> Load:
        client, task = self._process.client, self._task
        settings = {name: getattr(client.settings, name) for name in _SETTINGS}
        if (connector := client.database.connector).embedded and connector.dsn:
            settings["dsn"] = connector.dsn.url()
        has_password = client.settings.password is not None and not connector.embedded
        assert task.origin
        hooks, dependencies = self._hooks, self._process.declarations.dependencies
        return Load(
            task=task.name,
            origin=task.origin,
            path=sys.path,
            argv=sys.argv,
            settings=settings,
            has_password=has_password,
            log_levels=logs.levels(),
            context=[Reference.to(each) for each in client.settings.context],
            before_enqueue=[Reference.to(each) for each in hooks.before_enqueue],
            around_threads=[Reference.to(each) for each in dependencies.around_threads],
        )

    def _job(self, job: Execution) -> Run:
        task, replaced = self._task, None
        if task.codec.injected and (given := self._process.declarations.dependencies.overrides):
            replaced = overrides.pickled(task.name, task.declared, task.codec, given)
        identity = job.claim, job.id, job.task, job.queue
        return Run(*identity, job.arguments, job.attempt, dict(job.details), job.cause, replaced)

    async def _wait(self, child: Child) -> None:
        loop = self._process.client.loop
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            if self._process.stopping:
                child.tell_to_stop(None)
            else:
                timer = loop.call_later(_STOP_CHECK_INTERVAL, check)

        timer = loop.call_later(_STOP_CHECK_INTERVAL, check)
        try:
            await child.has_answered.wait()
        finally:
            timer.cancel()

    def _result_of(self, execution: Execution, done: Done) -> Any:
        try:
            if done.result_error:
                raise ResultError(done.result_error)
            return done.result and self._task.codec.decode_result(done.result)
        except ResultError as error:
            if self._is_result_wanted(execution):
                self._do_without_result(execution, error)
            return None


def _new_pool(process: Process) -> ChildPool:
    settings = process.client.settings
    ask = settings.password and partial(passwords.ask, settings.password, settings.database_timeout)
    return ChildPool(settings.task_processes, process=process, password=ask)
