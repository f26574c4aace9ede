"""Runs the jobs of a chunked task, many in one call."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextvars import copy_context
from typing import Any, NoReturn

from aioqueue import events
from aioqueue._core.errors import DatabaseUnavailableError, StepError
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import (
    Execution,
    Interruption,
    current_execution,
    executions_of,
)
from aioqueue._runtime.worker.overdue import Overdue
from aioqueue._runtime.worker.runners.runner import Runner
from aioqueue._runtime.worker.slots import Slots
from aioqueue._store import exchanges
from aioqueue._tasks import context
from aioqueue._tasks.declarations import TaskDefinition

MOST_BYTES = 8 * 2**20


class ChunkCall(Execution):
    """The call itself, which goes by its first job's id."""

    __slots__ = ("members",)

    def __init__(self, members: Sequence[Execution]) -> None:
        first = members[0]
        about = first.id, first.task, first.queue, first.arguments, first.attempt, first.waited
        super().__init__(first.process, first.claim, *about, first.gate_key)
        self.members = members
        self.asyncio_task = first.asyncio_task
        self.details = {"metadata": context.in_common([each.metadata for each in members])}

    def interrupt(self, reason: Interruption) -> None:
        """One job's cancellation leaves the others running."""
        if reason is not Interruption.CANCEL or all(each.interruption for each in self.members):
            super().interrupt(reason)

    def open_journal(self) -> NoReturn:
        raise StepError("A chunk runs many jobs at once, so it cannot have steps")


def jobs_in(execution: Execution) -> Sequence[Execution]:
    """The jobs that one call of a task is for."""
    return execution.members if isinstance(execution, ChunkCall) else (execution,)


class ChunkRunner(Runner):
    """A claimed job leads its chunk: it claims the others, and holds the slots for them all."""

    def __init__(
        self, process: Process, task: TaskDefinition, overdue: Overdue, caller: Runner
    ) -> None:
        super().__init__(process, task, overdue)
        assert task.chunks
        self._chunks = task.chunks
        self._caller = caller

    def _call(self, execution: Execution, arguments: dict[str, Any]) -> Awaitable[Any]:
        return self._caller._call(execution, arguments)  # noqa: SLF001 - another Runner's

    async def run(self, execution: Execution, slots: Slots, is_observed: bool) -> None:
        leader, followers = execution, []
        leader.asyncio_task = asyncio.current_task()
        try:
            members = self._admitted([leader], is_observed)
            if members:
                followers = await self._claim_followers(leader, slots)
                members |= self._admitted(followers, is_observed)
                if self._task.has_rate:
                    slots.note_start(leader)
                await self._run_together(members)
        except BaseException as error:
            for job in (leader, *followers):
                self._fail(job, error)
        finally:
            for job in (*followers, leader):
                self._end(job, slots)

    def _admitted(
        self, jobs: Sequence[Execution], is_observed: bool
    ) -> dict[Execution, dict[str, Any]]:
        admitted = {}

        def admit(job: Execution) -> None:
            if (arguments := self._admit(job)) is not None:
                admitted[job] = arguments
                if is_observed:
                    self._announce_start(job)

        for job in jobs:
            try:
                copy_context().run(admit, job)
            except Exception as error:
                self._fail(job, error)
        return admitted

    async def _claim_followers(self, leader: Execution, slots: Slots) -> list[Execution]:
        process = self._process
        serial, room = process.next_serial(), MOST_BYTES - len(leader.arguments)
        process.serials_under_way.add(serial)
        try:
            answer = await exchanges.fill_chunk(
                process.client.database,
                process.id,
                (leader.id, leader.claim),
                serial,
                self._chunks.size - 1,
                room,
            )
        except DatabaseUnavailableError:
            process.doubt_claims()
            leader.interrupt(Interruption.SHUTDOWN)
            raise
        finally:
            process.serials_under_way.remove(serial)
        process.client.notifier.send(("queues", "dispatcher"), 1 + len(answer.ids))

        followers = executions_of(process, serial, answer)
        for follower in followers:
            follower.asyncio_task = leader.asyncio_task
        slots.running.update(followers)
        slots.followers.update(followers)
        process.count_starts(followers)
        if leader.interruption and not leader.is_ending:
            for follower in followers:
                follower.interrupt(leader.interruption)
        return followers

    async def _run_together(self, admitted: dict[Execution, dict[str, Any]]) -> None:
        for job in admitted:
            if job.interruption:
                self._fail(job, asyncio.CancelledError())
        members = [job for job in admitted if not job.interruption]
        if not members:
            return
        call, name = ChunkCall(members), self._chunks.parameter
        for job in members:
            job.chunk = call
        current_execution.set(call)
        if self._hooks.context:
            self._hooks.context.restore(call.metadata)
        if self._hooks.listeners:
            ids = tuple(job.id for job in members)
            self._hooks.emit(events.ChunkStarted(call.task, call.queue, ids))
        arguments = admitted[members[0]] | {name: [admitted[job][name] for job in members]}
        try:
            results = self._one_each(await self._perform(call, arguments), len(members))
        except BaseException as error:
            results = [error] * len(members)
        if call.progress:
            await call.progress.close()

        for job, result in zip(members, results, strict=True):
            job.began, job.duration = call.began, call.duration
            if call.has_timed_out and not job.is_ending:
                job.interruption = Interruption.TIMEOUT
            if job.is_ending and not isinstance(result, BaseException):
                result = asyncio.CancelledError()
            if isinstance(result, BaseException):
                self._fail(job, result)
            elif result is not None:
                self._keep(job, result)

    def _one_each(self, returned: object, count: int) -> Sequence[object]:
        if returned is None:
            return [None] * count
        if not isinstance(returned, list | tuple) or len(returned) != count:
            self._check_awaited(returned)
            what = f"{len(returned)}" if isinstance(returned, list) else type(returned).__name__
            raise TypeError(
                f"{self._task.name} must return None or a list with a result for each of its "
                f"{count} items, not {what}"
            )
        # As with `raise`, a class stands for an instance. Else its job would pass for a success.
        return [
            each() if isinstance(each, type) and issubclass(each, BaseException) else each
            for each in returned
        ]
