"""Helps to test an app's jobs against a real, throwaway database."""

import json
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ParamSpec

import anyio.to_thread

from aioqueue._api.app import AioQueue
from aioqueue._api.handles import Job
from aioqueue._api.task import Task
from aioqueue._core import checks
from aioqueue._core.errors import ConfigError, JobFailedError, JobNotFoundError
from aioqueue._core.records import WAITING_STATES, JobInfo, JobState
from aioqueue._core.settings import Worker
from aioqueue._store import schedules
from aioqueue._store.connection import scratch
from aioqueue._store.connection.connector import Connector
from aioqueue.events import JobFailed, JobSettled

P = ParamSpec("P")

_MOST_ROUNDS = 100
_MOST_JOBS = 100_000


@dataclass(frozen=True)
class Sandbox:
    """An app that is connected to a database of its own, and runs jobs only when told to."""

    jobs: AioQueue
    dsn: str

    async def enqueued(self, task: Task[..., Any] | None = None) -> list[JobInfo]:
        """The jobs that are waiting to run, oldest first."""
        found = await self.jobs.admin.list(task=task.name if task else None, limit=_MOST_JOBS)
        return [info for info in reversed(found) if info.state in WAITING_STATES]

    async def assert_enqueued(
        self, task: Task[P, Any], /, *args: P.args, **kwargs: P.kwargs
    ) -> JobInfo:
        """Returns the first waiting job that would call `task` with these arguments."""
        __tracebackhide__ = True
        expected = _received(task, task.prepare(*args, **kwargs).job[3])
        for info in await self.enqueued(task):
            if _received(task, json.dumps(info.arguments)) == expected:
                return info
        raise AssertionError(
            f"{task.name} is not enqueued with {expected}. {await self._summary()}"
        )

    async def assert_nothing_enqueued(self, task: Task[..., Any] | None = None) -> None:
        __tracebackhide__ = True
        if await self.enqueued(task):
            raise AssertionError(
                f"Expected no {task.name if task else 'job'}. {await self._summary()}"
            )

    async def run(self, *, delayed: bool = False, raise_failures: bool = True) -> list[JobInfo]:
        """Runs jobs, and those that they enqueue, until none is left. Returns those that ran,
        oldest first.

        With `delayed`, scheduled jobs and retries run too, without their waits.
        """
        settled: list[JobSettled] = []
        listener = (JobSettled, settled.append)
        self.jobs.backend.declarations.hooks.listeners.append(listener)
        try:
            await self._drain(delayed)
        finally:
            self.jobs.backend.declarations.hooks.listeners.remove(listener)

        ran = sorted({each.job_id for each in settled if each.duration is not None or each.error})
        infos = {job_id: await self.jobs.job(job_id).info() for job_id in ran}
        for event in settled:
            if raise_failures and isinstance(event, JobFailed):
                last_error = infos[event.job_id].errors[-1]
                raise JobFailedError(event.job_id, JobState.FAILED, last_error) from event.error
        return list(infos.values())

    async def fire(self, key: str, *, at: datetime | None = None) -> Job[Any]:
        """Enqueues a recurring task's job, as its tick of `at` (by default, now) would."""
        database = self.jobs.backend.client().database
        if static := self.jobs.backend.declarations.schedules.get(key):
            await schedules.save(database, [static], declared_by=0)
        job_id = await schedules.run_now(database, key, at and checks.moment("at", at))
        if job_id is None:
            hint = checks.suggestion(key, self.jobs.backend.declarations.schedules)
            raise JobNotFoundError(f"There is no schedule {key!r}.{hint}")
        return Job(self.jobs.backend, job_id)

    async def _drain(self, delayed: bool) -> None:
        async with self.jobs.lifecycle.supervised(("worker", "dispatcher")) as supervisor:
            for _ in range(_MOST_ROUNDS):
                await supervisor.drain.wait()
                if not delayed or not await self._hasten():
                    return
        raise AssertionError(f"Jobs keep putting themselves off. {await self._summary()}")

    async def _hasten(self) -> int:
        """Not the jobs of remote tasks, which nothing here could run."""
        waiting = await self.enqueued()
        known = [info for info in waiting if info.task in self.jobs.tasks]
        return await self.jobs.admin.run_now([info.id for info in known])

    async def _summary(self) -> str:
        lines = [f"\n  {info.task} {info.arguments}" for info in (await self.enqueued())[:20]]
        return f"Waiting:{''.join(lines)}" if lines else "No job is waiting."


@asynccontextmanager
async def sandbox(jobs: AioQueue, server: str | None = None) -> AsyncIterator[Sandbox]:
    """Points `jobs` at a new, migrated database, and drops that afterwards.

    The database is made on `server`, else on AIOQUEUE_TEST_DSN, else on a temporary embedded
    server. The app's own DSN is never used.
    """
    async with AsyncExitStack() as stack:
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
        stack.callback(setattr, jobs.backend, "settings", jobs.settings)
        stack.callback(setattr, jobs.backend, "is_sandboxed", False)
        stack.push_async_callback(anyio.to_thread.run_sync, jobs.backend.close_background)
        jobs.backend.is_sandboxed = True
        jobs.backend.configure(dsn=dsn, listen_dsn=None, keep_finished=None, workers=(Worker(),))
        await jobs.migrate()
        await stack.enter_async_context(jobs)
        yield Sandbox(jobs, jobs.dsn)


def _received(task: Task[..., Any], payload: str) -> dict[str, Any]:
    """The arguments as the task would get them, so that a default equals its spelled-out value."""
    if task.template.definition is None:
        return dict(json.loads(payload))
    return task.template.definition.codec.defaults | task.template.definition.codec.decode(payload)
