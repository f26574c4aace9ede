"""Helps to test an app's jobs against a real, throwaway database."""

import asyncio
import json
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from datetime import datetime, timedelta
from typing import Any
from unittest.mock import patch

import anyio.to_thread

from aioqueue._api.app import AioQueue
from aioqueue._api.handles import Job
from aioqueue._api.task import Task
from aioqueue._codec.refusal import Refusal
from aioqueue._codec.signatures import Codec
from aioqueue._codec.values import encode_by_own_type
from aioqueue._core import checks, clock
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ArgumentError, ConfigError, JobFailedError, JobNotFoundError
from aioqueue._core.records import WAITING_STATES, JobInfo, JobState
from aioqueue._core.settings import Worker
from aioqueue._runtime.drain import Drain
from aioqueue._runtime.sandbox_clock import SandboxClock
from aioqueue._store import schedules, timers
from aioqueue._store.connection import scratch
from aioqueue._store.connection.connector import Connector
from aioqueue.events import JobFailed, JobSettled

_MOST_JOBS = 100_000


class Sandbox:
    """An app that is connected to a database of its own, and runs jobs only when told to."""

    def __init__(self, jobs: AioQueue, dsn: str) -> None:
        self.jobs = jobs
        self.dsn = dsn
        self._clock = SandboxClock(jobs.backend)

    async def enqueued(self, task: Task[..., Any] | None = None) -> list[JobInfo]:
        """The jobs that are waiting to run or to go on, oldest first."""
        found = await self.jobs.admin.list(task=task.name if task else None, limit=_MOST_JOBS)
        return [info for info in reversed(found) if info.state in WAITING_STATES]

    async def assert_enqueued(self, task: Task[..., Any], /, *args: Any, **kwargs: Any) -> JobInfo:
        """Returns a waiting job that would call `task` with these arguments, and any others.

        That is the first one that has no others, or else the first.
        """
        __tracebackhide__ = True
        definition = task.template.definition
        codec = definition.codec if definition else None
        if args and not codec:
            raise TypeError(f"{task.name} is remote, so its arguments must be given by name")
        expected = codec.by_name(args, kwargs) if codec else kwargs
        matches = [
            info
            for info in await self.enqueued(task)
            if _has_arguments(codec, info.arguments, expected)
        ]
        if matches:
            return min(matches, key=lambda info: not info.arguments.keys() <= expected.keys())
        raise AssertionError(
            f"{task.name} is not enqueued with {expected}. {await self._summary()}"
        )

    async def assert_nothing_enqueued(self, task: Task[..., Any] | None = None) -> None:
        """Fails if any job, or any of that task, is waiting."""
        __tracebackhide__ = True
        if await self.enqueued(task):
            raise AssertionError(
                f"Expected no {task.name if task else 'job'}. {await self._summary()}"
            )

    async def run(self, *, delayed: bool = False, raise_failures: bool = True) -> list[JobInfo]:
        """Runs jobs, and those that they enqueue, until none is left. Returns those that ran,
        oldest first.

        With `delayed`, time skips ahead while any job is scheduled, sleeps or waits for a rate.
        """
        return await self._run(self._skip_delays if delayed else Drain.wait, raise_failures)

    async def advance(self, duration: Duration, *, raise_failures: bool = True) -> list[JobInfo]:
        """Skips that much time, and runs what falls due in it, in order. Returns as `run` does."""
        skipped = timedelta(seconds=checks.seconds("duration", duration))
        return await self._run(lambda drain: self._clock.advance(drain, skipped), raise_failures)

    async def fire(self, key: str, *, at: datetime | None = None) -> Job[Any]:
        """Enqueues a recurring task's job, as its tick of `at` (by default, now) would."""
        database = self.jobs.backend.client().database
        if static := self.jobs.backend.declarations.schedules.get(key):
            await schedules.save(database, [static], declared_by=0)
        enqueued = await schedules.run_now(database, key, at and checks.moment("at", at))
        if enqueued is None:
            hint = checks.suggestion(key, self.jobs.backend.declarations.schedules)
            raise JobNotFoundError(f"There is no schedule {key!r}.{hint}")
        return Job(self.jobs.backend, *enqueued)

    async def _run(
        self, until_over: Callable[[Drain], Awaitable[None]], raise_failures: bool
    ) -> list[JobInfo]:
        settled: list[JobSettled] = []
        listener = (JobSettled, settled.append)
        self.jobs.backend.declarations.hooks.listeners.append(listener)
        try:
            async with self.jobs.lifecycle.supervised(("worker", "dispatcher")) as supervisor:
                await until_over(supervisor.drain)
        finally:
            self.jobs.backend.declarations.hooks.listeners.remove(listener)

        ran = sorted({each.job_id for each in settled if each.duration is not None or each.error})
        infos = {job_id: await self.jobs.job(job_id).info() for job_id in ran}
        for event in settled if raise_failures else ():
            # A child's failure is raised in its parent, which may deal with it.
            if isinstance(event, JobFailed) and infos[event.job_id].parent_id is None:
                last_error = infos[event.job_id].errors[-1]
                raise JobFailedError(event.job_id, JobState.FAILED, last_error) from event.error
        return list(infos.values())

    async def _skip_delays(self, drain: Drain) -> None:
        if not await self._clock.skip_delays(drain):
            raise AssertionError(
                "Jobs keep putting themselves off. Use advance() to let a set time pass. "
                + await self._summary()
            )

    async def _summary(self) -> str:
        lines = [f"\n  {_described(info)}" for info in (await self.enqueued())[:20]]
        return f"Waiting:{''.join(lines)}" if lines else "No job is waiting."


@asynccontextmanager
async def sandbox(jobs: AioQueue, server: str | None = None) -> AsyncIterator[Sandbox]:
    """Points `jobs` at a new, migrated database, and drops that afterwards.

    The database is made on `server`, else on AIOQUEUE_TEST_DSN, else on a temporary embedded
    server. The app's own DSN is never used.
    """
    async with AsyncExitStack() as stack:
        stack.enter_context(_real_loop_clock())
        # Resolves the annotations now: pydantic does not recognize `datetime` under freezegun.
        jobs.backend.declarations.problems()
        server = server or os.environ.get("AIOQUEUE_TEST_DSN")
        if not server:
            server = f"embedded:{stack.enter_context(tempfile.TemporaryDirectory())}"
        connector = Connector(server, jobs.settings.schema, timeout=60)
        stack.push_async_callback(connector.close)
        name, dsn = await scratch.create(connector)
        stack.push_async_callback(scratch.drop, connector, name)

        await anyio.to_thread.run_sync(jobs.backend.close_background)
        if jobs.backend.any_client():
            raise ConfigError(
                "The app is already connected to a database, so it cannot be sandboxed"
            )
        stack.callback(setattr, jobs, "dependency_overrides", jobs.dependency_overrides)
        stack.enter_context(patch.dict(jobs.dependency_overrides))
        stack.callback(setattr, jobs.backend, "settings", jobs.settings)
        stack.callback(setattr, jobs.backend, "sandbox_settings", {})
        stack.push_async_callback(anyio.to_thread.run_sync, jobs.backend.close_background)
        jobs.backend.sandbox_settings = {
            "dsn": dsn,
            "listen_dsn": None,
            "password": None,
            "schema": jobs.settings.schema,
            "keep_finished": None,
            "workers": (Worker(),),
        }
        jobs.backend.configure()
        await jobs.migrate()
        await stack.enter_async_context(jobs)
        await timers.install(jobs.backend.client().database)
        yield Sandbox(jobs, jobs.dsn)


@contextmanager
def _real_loop_clock() -> Iterator[None]:
    """freezegun stops `time.monotonic`, and with it every timer of the standard event loop."""
    with patch.object(asyncio.BaseEventLoop, "time", lambda loop: clock.monotonic()):
        yield


def _described(info: JobInfo) -> str:
    awaited = [repr(step.name) for step in info.steps if step.saved_at is None]
    where = f" at the step {' and '.join(awaited)}" if awaited else ""
    return f"{info.task} {info.arguments}, {info.state}{where}"


def _has_arguments(codec: Codec | None, stored: dict[str, Any], expected: dict[str, Any]) -> bool:
    """Compares them as the task would get them, so that a default equals its value given."""
    try:
        received = codec.defaults | codec.decode(json.dumps(stored)) if codec else stored
    except ArgumentError:
        return False
    return all(
        name in received and (value == received[name] or _stored_as(codec, name, value, stored))
        for name, value in expected.items()
    )


def _stored_as(codec: Codec | None, name: str, value: object, stored: dict[str, Any]) -> bool:
    """For what only storage makes equal, such as a remote task's UUID and its text."""
    try:
        text = codec.encode_argument(name, value) if codec else encode_by_own_type(value)
    except Refusal:
        return False
    return name in stored and bool(json.loads(text) == stored[name])
