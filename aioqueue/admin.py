"""Looking at the queue and steering it: `jobs.admin`."""

import asyncio
import builtins
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, Literal, Unpack

from aioqueue import _checks
from aioqueue._checks import Duration
from aioqueue._filters import Filter, has_terms, read_filter
from aioqueue._store import executions, inspection, schedules
from aioqueue._store.database import Database
from aioqueue._store.inspection import Criteria
from aioqueue.errors import ConfigError, JobNotFoundError, JobStateError
from aioqueue.job import Job
from aioqueue.records import JobInfo, JobState, ProcessInfo, QueueStats, ScheduleInfo
from aioqueue.survey import Survey
from aioqueue.task import Call

if TYPE_CHECKING:
    from aioqueue.app import AioQueue

Ids = int | Iterable[int] | None
OnProgress = Callable[[int], object] | None

_BATCH_SIZE = 1000
_WIDEST_WINDOW = 16_000
_WAITING = (JobState.SCHEDULED, JobState.BLOCKED, JobState.READY)
_ELIGIBLE = {
    "retry": (JobState.FAILED,),
    "discard": (JobState.FAILED, *_WAITING),
    "cancel": (*_WAITING, JobState.CLAIMED),
    "hasten": (JobState.SCHEDULED,),
}


class Admin:
    """The actions take ids or a filter, and return how many jobs they changed.

    They work in small transactions, and tell `on_progress` how many jobs each one changed.
    """

    def __init__(self, app: "AioQueue") -> None:
        self._app = app
        self.survey = Survey(lambda: self._database)

    async def stats(self) -> builtins.list[QueueStats]:
        """Exact counts for each queue that is paused or has unfinished jobs."""
        return await inspection.queues(self._database)

    async def processes(self) -> builtins.list[ProcessInfo]:
        return await inspection.processes(self._database)

    async def list(
        self, *, limit: int = 100, before: int | None = None, **filter: Unpack[Filter]
    ) -> builtins.list[JobInfo]:
        """Jobs, newest first. For the next page, pass the last id as `before`."""
        _checks.integer("limit", limit, 1, 100_000)
        before = None if before is None else _checks.row_id(before)
        state, criteria = read_filter(filter)
        found: builtins.list[JobInfo] = []
        async for ids in self._search(state, criteria, before, min(limit, _BATCH_SIZE)):
            # A job may have moved on since the search, and then the next id takes its place.
            while ids and (room := limit - len(found)):
                infos = await inspection.jobs(self._database, ids[:room])
                found += [info for info in infos if state in (None, info.state)]
                del ids[:room]
            if len(found) == limit:
                break
        return found

    async def count(self, **filter: Unpack[Filter]) -> int:
        state, criteria = read_filter(filter)
        return sum([len(ids) async for ids in self._search(state, criteria, None, _WIDEST_WINDOW)])

    async def retry(
        self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]
    ) -> int:
        """Gives failed jobs a fresh set of attempts."""
        return await self._act("retry", ids, filter, on_progress)

    async def discard(
        self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]
    ) -> int:
        """Gives up on failed or waiting jobs. A filter without a state takes only failed ones."""
        if ids is None and has_terms(filter):
            filter["state"] = filter.get("state") or JobState.FAILED
        return await self._act("discard", ids, filter, on_progress)

    async def cancel(
        self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]
    ) -> int:
        """Cancels waiting jobs, and has running ones interrupted."""
        return await self._act("cancel", ids, filter, on_progress)

    async def run_now(
        self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]
    ) -> int:
        """Makes scheduled jobs due."""
        return await self._act("hasten", ids, filter, on_progress)

    async def pause(self, queue: str) -> None:
        """Stops workers from claiming the queue's jobs. Running ones finish."""
        await inspection.pause(self._database, _checks.queue_name(queue))

    async def resume(self, queue: str) -> None:
        await inspection.resume(self._database, _checks.queue_name(queue))
        self._signal("queues")

    async def schedule(
        self,
        key: str,
        schedule: str | Duration,
        call: Call[Any],
        *,
        timezone: str | tzinfo = "UTC",
        missed: Literal["latest", "skip", "all"] = "latest",
    ) -> None:
        """Creates or changes a recurring task that lives in the database, not in code."""
        entry = self._app._schedule(key, schedule, call, timezone, missed)
        is_static = entry.key in self._app._declarations.schedules
        if is_static or not await schedules.save(self._database, [entry], declared_by=None):
            raise ConfigError(f"The schedule {entry.key!r} is declared in code; change it there")
        self._signal("scheduler")

    async def unschedule(self, key: str) -> bool:
        """Removes a schedule made by `schedule`. False if there was none."""
        key = _checks.name("A schedule's key", key)
        if key in self._app._declarations.schedules:
            raise ConfigError(f"The schedule {key!r} is declared in code; remove it there")
        return await schedules.delete(self._database, key)

    async def schedules(
        self, *, after: str = "", limit: int | None = None
    ) -> builtins.list[ScheduleInfo]:
        """Recurring tasks, in the order of their keys."""
        limit = None if limit is None else _checks.integer("limit", limit, 1)
        return await schedules.listed(self._database, after, limit)

    async def run_schedule(self, key: str) -> Job[Any]:
        """Enqueues a recurring task's job now, besides its ticks."""
        job_id = await schedules.run_now(self._database, _checks.name("A schedule's key", key))
        if job_id is None:
            raise JobNotFoundError(f"There is no schedule {key!r}")
        self._signal("queues", "dispatcher")
        return Job(self._app, job_id)

    async def clear_finished(self, older_than: Duration = 0) -> int:
        """Deletes finished, discarded and cancelled jobs. Never failed ones."""
        age, began = _checks.seconds("older_than", older_than), time.monotonic()
        total, cleared = 0, _BATCH_SIZE
        while cleared == _BATCH_SIZE:
            # The cut-off stands still, or a busy queue would keep this going.
            cleared = await executions.clear_finished(
                self._database, age + time.monotonic() - began, _BATCH_SIZE
            )
            total += cleared
        return total

    @property
    def _database(self) -> Database:
        return self._app._client().database

    def _signal(self, *topics: str) -> None:
        self._app._client().signals.send(topics)

    async def _search(
        self, state: JobState | None, criteria: Criteria, before: int | None, window: int
    ) -> AsyncIterator[builtins.list[int]]:
        while True:
            ids, before = await inspection.search(self._database, state, criteria, before, window)
            for start in range(0, len(ids), _BATCH_SIZE):
                yield ids[start : start + _BATCH_SIZE]
            if before is None:
                return
            window = min(4 * window, _WIDEST_WINDOW)

    async def _act(self, action: str, ids: Ids, filter: Filter, on_progress: OnProgress) -> int:
        if (ids is not None) == has_terms(filter):
            raise ConfigError('Give either ids or a filter, such as state="failed"')
        total = 0
        async for batch in self._targets(action, ids, filter):
            changed = await self._act_on(action, batch)
            total += changed
            self._signal("queues", "dispatcher", "canceller")
            if on_progress:
                on_progress(changed)
        return total

    async def _targets(self, action: str, ids: Ids, filter: Filter) -> AsyncIterator[Sequence[int]]:
        eligible = _ELIGIBLE[action]
        if ids is not None:
            listed = sorted(
                {_checks.row_id(each) for each in (ids if isinstance(ids, Iterable) else [ids])}
            )
            batches = [
                listed[start : start + _BATCH_SIZE] for start in range(0, len(listed), _BATCH_SIZE)
            ]
            for batch in batches if action == "discard" else ():
                await self._refuse_running(batch)
            for batch in batches:
                yield batch
            return
        state, criteria = read_filter(filter)
        if state is not None and state not in eligible:
            raise JobStateError(f"That applies to {', '.join(eligible)} jobs, not to {state} ones")
        # In the order of a job's travels, so that one which moves on meanwhile is still met.
        for each in [state] if state else eligible:
            async for batch in self._search(each, criteria, None, _BATCH_SIZE):
                yield batch

    async def _refuse_running(self, ids: Sequence[int]) -> None:
        for job_id, state in (await inspection.states(self._database, ids)).items():
            if state is JobState.CLAIMED:
                raise JobStateError(
                    f"Job {job_id} is running, so it cannot be discarded. Cancel it."
                )

    async def _act_on(self, action: str, ids: Sequence[int]) -> int:
        """The database skips a job that is on the move, so this comes back for it."""
        changed = 0
        deadline = time.monotonic() + self._database.timeout
        while True:
            reached = await inspection.act(self._database, action, ids)
            changed += len(reached)
            missed = [job_id for job_id in ids if job_id not in reached]
            states = await inspection.states(self._database, missed) if missed else {}
            ids = [job_id for job_id, state in states.items() if state in _ELIGIBLE[action]]
            if not ids:
                return changed
            if time.monotonic() > deadline:
                raise JobStateError(f"Job {ids[0]} is locked by another transaction")
            await asyncio.sleep(0.005)
