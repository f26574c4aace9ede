"""One run's view of its job's steps.

Its public methods take and return plain data, so that a thread or a child process can call them.
"""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, Protocol

from aioqueue import events
from aioqueue._client.sharing import FULL
from aioqueue._core import clock
from aioqueue._core.errors import DatabaseUnavailableError, StepError
from aioqueue._runtime.steps.ledger import Ledger, patiently
from aioqueue._runtime.steps.waiting import Waits
from aioqueue._store import steps
from aioqueue._store.steps import Brood, Step, Ticket
from aioqueue._tasks.hooks import Hooks
from aioqueue._tasks.new_jobs import NewJob, with_options

MOST_STEPS = 10_000


class Run(Protocol):
    id: int
    claim: int
    task: str
    queue: str
    details: Mapping[str, Any]
    asyncio_task: asyncio.Task[None] | None

    @property
    def is_interrupted(self) -> bool: ...

    @property
    def is_ending(self) -> bool:
        """Whether it has timed out or been cancelled, as opposed to going on in a later run."""

    @property
    def is_stopping(self) -> bool: ...

    def suspend(self) -> None: ...


class Journal:
    def __init__(self, run: Run, ledger: Ledger, hooks: Hooks) -> None:
        self.awaited: list[str] = []
        """The steps that the run was suspended for."""
        self.fault: StepError | None = None
        """Once there is one, it fails the job whatever its code does about it."""
        self.waits = Waits(run.asyncio_task, self._suspend_for)
        self._run = run
        self._ledger = ledger
        self._hooks = hooks
        self._stored: dict[str, Step] | None = None if run.details.get("step_count") else {}
        self._loading: asyncio.Lock | None = None
        self._began: dict[str, float] = {}
        """When this run came to each step that it has used."""
        self._new_steps = 0
        self._saved_once: set[str] = set()
        self._has_ended: asyncio.Event | None = None
        self._is_closed = False

    @property
    def is_replaying(self) -> bool:
        """Whether the run has yet to come to where an earlier one left off."""
        stored = self._run.details.get("step_count") or 0
        return not self._new_steps and len(self._began) < stored

    async def begin(self, name: str, kind: str, is_in_thread: bool) -> Step | None:
        """What is stored of the step. Unless that is saved, `end` or `abandon` must follow."""
        self._check_open()
        if name in self._began:
            self.fail(f"The step {name!r} is used twice in one run. Give each its own name.")
        self._began[name] = self.waits.last_step_at = clock.monotonic()
        self.waits.running[name] = None if is_in_thread else asyncio.current_task()
        try:
            stored = await self._load() if self._stored is None else self._stored
            if step := stored.get(name):
                if step.kind != kind:
                    self.fail(
                        f"The step {name!r} is now of the kind {kind}, but began as {step.kind}. "
                        "Give it another name."
                    )
                if step.is_saved:
                    step = await self._with_value(step)
                    self._leave(name)
                    if step.signal and name in (self._run.details["awaited_steps"] or ()):
                        self._announce(name, kind)  # it was saved while the job was suspended
                return step
            self._new_steps += 1
            if len(stored) + self._new_steps > MOST_STEPS:
                self.fail(
                    f"A job can have at most {MOST_STEPS:,} steps. For a loop, use step.cursor."
                )
        except BaseException:
            self.abandon(name)
            raise
        return None

    def end(self, name: str) -> None:
        """For a step that goes on without holding up a suspension."""
        self._leave(name)

    def abandon(self, name: str, result: str | None = None) -> None:
        """For a step that has raised, and so may be tried again.

        A cancellation does not stop a save, so the next try gets the `result` that was being saved.
        """
        self._leave(name)
        if self._began.pop(name, None) and self._stored is not None and name not in self._stored:
            self._new_steps -= 1
            if result is not None:
                self._stored[name] = Step(self._run.id, name, "run", True, None, result, False)

    def fail(self, message: str) -> NoReturn:
        self.fault = self.fault or StepError(message)
        raise self.fault

    async def save(self, name: str, kind: str, value: str) -> None:
        run = self._run
        seconds = clock.monotonic() - self._began[name]
        request = run, (run.id, run.claim, name, kind, seconds, value)
        try:
            if not await self._ledger.saves.call(request, len(value)):
                self._hand_back()
        except DatabaseUnavailableError:
            self._hand_back()
        finally:
            self._leave(name)
        if self._hooks.listeners:
            self._announce(name, kind)

    async def save_cursor(self, name: str, value: str, enclosing: tuple[str, ...]) -> None:
        self._check_open(is_new_work=False)
        self.waits.running[name] = None
        await self.save(name, "cursor", value)
        if self._run.is_stopping and not self._run.is_ending and self.waits.has_only(enclosing):
            self._hand_back()

    async def wait(
        self, name: str, kind: str, terms: dict[str, Any], enclosing: tuple[str, ...], is_new: bool
    ) -> Step:
        """`terms` are of the database's type `awaited_step`. `is_new` spares a first look."""
        run = self._run
        request = run, {"job_id": run.id, "claim": run.claim, "name": name, "kind": kind, **terms}
        while True:
            if not is_new:
                step = await self._answer(self._ledger.waits.call(request)) or self._hand_back()
                if step.is_saved:
                    break
            if run.is_interrupted or self._is_closed:
                raise asyncio.CancelledError
            await self.waits.park((name, *enclosing))
            is_new = False
        step = await self._with_value(step)
        self._leave(name)
        self._announce(name, kind)
        return step

    async def start_children(self, name: str, jobs: Sequence[NewJob]) -> None:
        run = self._run
        jobs = [with_options(job, {"parent_id": run.id, "parent_step": name}) for job in jobs]
        weight = sum([len(job[3]) + FULL // 5000 for job in jobs])
        ids = await self._answer(
            self._ledger.broods.call((run, Brood(run.id, run.claim, name, jobs)), weight)
        )
        if ids is None:
            self._hand_back()
        self._ledger.client.notifier.send(("queues", "dispatcher"))
        if self._hooks.listeners:
            for child_id, (task, queue, *_) in zip(ids, jobs, strict=False):
                self._hooks.emit(events.JobEnqueued(child_id, task, queue))

    async def read_children(self, name: str, after_id: int) -> list[dict[str, Any]]:
        read = partial(steps.read_children, self._ledger.client.database, self._run.id, name)
        return [
            dict(row) for row in await self._answer(patiently([self._run], partial(read, after_id)))
        ]

    async def begin_once(self, name: str, is_in_thread: bool) -> Ticket | None:
        """None if the step has been committed in an earlier run. Else `end_once` must follow."""
        if name in self._saved_once:  # its transaction may have been rolled back since
            self.abandon(name)
        if await self.begin(name, "once", is_in_thread):
            return None
        run, ledger = self._run, self._ledger
        return Ticket(ledger.client.settings.schema, ledger.process_id(), run.id, run.claim, name)

    async def end_once(self, ticket: Ticket, is_first: bool | None, has_old_snapshot: bool) -> bool:
        name = ticket.name
        if is_first and has_old_snapshot:
            # Since then, another run may have saved it, finished the job and had its steps cleared.
            ask = partial(steps.is_held, self._ledger.client.database, *ticket[1:4])
            is_first = await self._answer(patiently([self._run], ask)) or None
        if is_first is None:
            self._hand_back()
        if not is_first and name in self._saved_once:
            self.fail(f"The step {name!r} is used twice in one run. Give each its own name.")
        self._leave(name)
        if is_first:
            self._saved_once.add(name)
            self._announce(name, "once")
        return is_first

    async def close(self) -> None:
        """Lets the steps that are still under way end, as when a `gather` has raised."""
        self._is_closed = True
        self.waits.cancel()
        # One in another thread cannot be stopped, and saves nothing once the job has been settled.
        self.waits.running = {name: task for name, task in self.waits.running.items() if task}
        if not self.waits.running:
            return
        self._has_ended = asyncio.Event()
        try:
            if not self._run.is_interrupted:
                await self._has_ended.wait()
        finally:
            for task in set(self.waits.running.values()):
                if task and not task.cancelling():
                    task.cancel()
            await self._has_ended.wait()

    def _check_open(self, *, is_new_work: bool = True) -> None:
        """A job that will go on later must not run the steps of its clean-up now."""
        if self.fault:
            raise self.fault
        if self._is_closed:
            raise asyncio.CancelledError
        if is_new_work and self._run.is_interrupted and not self._run.is_ending:
            self._hand_back()

    def _leave(self, name: str) -> None:
        waits = self.waits
        waits.running.pop(name, None)
        waits.last_step_at = clock.monotonic()
        if waits.running:
            waits.check_soon()
        elif self._has_ended:
            self._has_ended.set()

    def _hand_back(self) -> NoReturn:
        self._run.suspend()
        raise asyncio.CancelledError

    def _suspend_for(self, names: list[str]) -> None:
        if not self._run.is_interrupted:
            self.awaited = names
            self._run.suspend()

    async def _answer[T](self, question: Awaitable[T]) -> T:
        try:
            return await question
        except DatabaseUnavailableError:
            self._hand_back()

    async def _load(self) -> dict[str, Step]:
        self._loading = self._loading or asyncio.Lock()
        async with self._loading:
            if self._stored is None:
                weight = self._run.details["step_count"] * 200
                request = self._run, self._run.id
                self._stored = await self._answer(self._ledger.reads.call(request, weight))
        return self._stored

    async def _with_value(self, step: Step) -> Step:
        if not step.is_large:
            return step
        read = partial(steps.read_value, self._ledger.client.database, step.job_id, step.name)
        value = await self._answer(patiently([self._run], read))
        return step._replace(value=value or self._hand_back())

    def _announce(self, name: str, kind: str) -> None:
        run, seconds = self._run, clock.monotonic() - self._began[name]
        self._hooks.emit(events.StepSaved(run.id, run.task, run.queue, name, kind, seconds))
