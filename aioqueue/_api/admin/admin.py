"""Looking at the queue and steering it: `jobs.admin`."""

import builtins
import time
from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any, Literal, Unpack

from aioqueue._api import actions, audit
from aioqueue._api.actions import Ids, OnProgress
from aioqueue._api.admin.signalling import stored_value
from aioqueue._api.admin.survey import Survey
from aioqueue._api.filters import Filter, read_filter, terms_of
from aioqueue._api.handles import Job
from aioqueue._api.search import BATCH_SIZE, Search
from aioqueue._client.backend import Backend
from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError, JobNotFoundError
from aioqueue._core.manual import ANYONE, ANYTHING, Actor, Deed, Effect, Recipient, Seen
from aioqueue._core.records import JobInfo, JobState, ProcessInfo, QueueStats, ScheduleInfo
from aioqueue._store import administration, clearing, counts, inspection, schedules
from aioqueue._store.connection.database import Database
from aioqueue._store.sending import NewSignal

if TYPE_CHECKING:
    from aioqueue._api.task import Call


class Admin:
    """`jobs.admin`. Its actions take ids or a filter, and return how many jobs they changed.

    They work in small transactions, and tell `on_progress` how many jobs each one changed.
    """

    def __init__(self, backend: Backend, actor: Actor = ANYONE) -> None:
        self._backend = backend
        self._actor = actor
        self.survey = Survey(lambda: self._database)

    def by(self, actor: str | None, *, via: str | None = None) -> Admin:
        """The same calls, whose actions are recorded under this name."""
        name = None if actor is None else checks.name("An actor's name", actor)
        return Admin(self._backend, Actor(name, None if via is None else checks.name("via", via)))

    async def stats(self) -> builtins.list[QueueStats]:
        """Exact counts for each queue that is paused or has unfinished jobs."""
        return await counts.stats(self._database)

    async def processes(self) -> builtins.list[ProcessInfo]:
        """The processes that run roles, with their heartbeats."""
        return await administration.processes(self._database)

    async def list(
        self, *, limit: int = 100, before: int | None = None, **filter: Unpack[Filter]
    ) -> builtins.list[JobInfo]:
        """Jobs, newest first. For the next page, pass the last id as `before`."""
        checks.integer("limit", limit, 1, 100_000)
        before = None if before is None else checks.row_id(before)
        search = Search(self._database, read_filter(filter), lists_deleted=True)
        state = search.criteria.state
        found: builtins.list[JobInfo] = []
        async for matches in search.batches(before, min(limit, BATCH_SIZE)):
            ids = matches.ids
            # A job may have moved on since the search, and then the next id takes its place.
            while ids and (room := limit - len(found)):
                infos = await inspection.jobs(self._database, ids[:room])
                found += [info for info in infos if state in (None, info.state)]
                ids = ids[room:]
            if len(found) == limit:
                break
        return found

    def job(self, job_id: int) -> Job[Any]:
        """A handle on the job with this id."""
        return Job(self._backend, checks.row_id(job_id))

    async def count(self, **filter: Unpack[Filter]) -> int:
        """How many jobs match the filter, exactly."""
        search = Search(self._database, read_filter(filter))
        return sum([len(matches.ids) async for matches in search.batches()])

    async def retry(
        self,
        ids: Ids = None,
        *,
        from_step: str | None = None,
        on_progress: OnProgress = None,
        **filter: Unpack[Filter],
    ) -> int:
        """Gives failed jobs a fresh set of attempts.

        With `from_step`, one job forgets that step and those that began after it.
        """
        return (await self._act("retry", ids, filter, on_progress, from_step=from_step)).changed

    async def discard(
        self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]
    ) -> int:
        """Gives up on failed or waiting jobs. A filter without a state takes only failed ones."""
        if ids is None and terms_of(filter):
            filter["state"] = filter.get("state") or JobState.FAILED
        return (await self._act("discard", ids, filter, on_progress)).changed

    async def cancel(
        self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]
    ) -> int:
        """Cancels waiting jobs, and has running ones interrupted."""
        return (await self._act("cancel", ids, filter, on_progress)).changed

    async def run_now(
        self, ids: Ids = None, *, on_progress: OnProgress = None, **filter: Unpack[Filter]
    ) -> int:
        """Makes scheduled jobs due."""
        return (await self._act("run_now", ids, filter, on_progress)).changed

    async def apply(
        self,
        action: str,
        ids: Iterable[int],
        seen: Seen,
        on_progress: OnProgress = None,
        from_step: str | None = None,
    ) -> Effect:
        """One of the four actions, for the dashboard and the command line. It may change."""
        return await self._act(action, ids, {}, on_progress, seen, from_step)

    async def signal(
        self, name: str, text: str, to: Recipient, *, keep: Duration | None = None
    ) -> int | None:
        """Ends one wait with a signal whose value is JSON, and returns the job that had it.

        If there is no such wait, only `keep` has it stored for the next one on the key. For the
        dashboard and the command line. It may change.
        """
        name, backend = checks.name("A signal's name", name), self._backend
        value = stored_value(backend.declarations, name, text)
        job_id = await administration.signal(self._database, name, value, to, self._actor)
        if job_id is not None:
            self._notify("queues", "dispatcher")
        elif keep is not None and to.key is not None:
            kept = NewSignal(name, to.key, value, checks.seconds("keep", keep))
            await backend.client().sender.send(kept)
        else:
            return None
        audit.announce(backend, self._actor, "signal", [job_id] if job_id else [], signal=name)
        return job_id

    async def pause(self, queue: str) -> None:
        """Stops workers from claiming the queue's jobs. Running ones finish."""
        queue = checks.queue_name(queue)
        await administration.pause(self._database, queue)
        audit.announce(self._backend, self._actor, "pause", queue=queue)

    async def resume(self, queue: str) -> None:
        """Lets workers claim a paused queue's jobs again."""
        queue = checks.queue_name(queue)
        await administration.resume(self._database, queue)
        self._notify("queues")
        audit.announce(self._backend, self._actor, "resume", queue=queue)

    async def schedule(
        self,
        key: str,
        schedule: str | Duration,
        call: Call[Any],
        *,
        timezone: str | tzinfo = "UTC",
        missed: Literal["latest", "skip", "all"] = "latest",
        conn: object = None,
    ) -> None:
        """Creates or changes a recurring task that lives in the database, not in code."""
        from aioqueue._api.scheduling import parse_schedule  # which no command needs

        entry = parse_schedule(key, schedule, call, timezone, missed)
        backend = self._backend
        if entry.key in backend.declarations.schedules:
            is_saved = False
        elif conn is None:
            is_saved = bool(await schedules.save(self._database, [entry], declared_by=None))
            self._notify("scheduler")
        else:
            is_saved, transaction = await schedules.save_on(conn, backend.settings.schema, entry)
            if client := backend.current():
                client.notifier.send_after(transaction, {"scheduler"})
        if not is_saved:
            raise ConfigError(f"The schedule {entry.key!r} is declared in code; change it there")

    async def unschedule(self, key: str, *, conn: object = None) -> bool:
        """Removes a schedule made by `schedule`. False if there was none."""
        key = checks.name("A schedule's key", key)
        if key in self._backend.declarations.schedules:
            raise ConfigError(f"The schedule {key!r} is declared in code; remove it there")
        if conn is not None:  # not announced, since it may yet be rolled back
            return await schedules.delete_on(conn, self._backend.settings.schema, key)
        if is_removed := await schedules.delete(self._database, key):
            audit.announce(self._backend, self._actor, "unschedule", schedule=key)
        return is_removed

    async def schedules(
        self,
        *,
        prefix: str | None = None,
        task: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> builtins.list[ScheduleInfo]:
        """Recurring tasks, in the order of their keys. For the next page, pass the last key as
        `after`.
        """
        if prefix:
            checks.name("prefix", prefix)  # but a space at its end is part of it
        return await schedules.listed(
            self._database,
            after=checks.name("after", after) if after else "",
            limit=None if limit is None else checks.integer("limit", limit, 1),
            prefix=prefix.lstrip() if prefix else "",
            task=None if task is None else checks.name("task", task),
        )

    async def run_schedule(self, key: str, *, unless_run_since: datetime | None = None) -> Job[Any]:
        """Enqueues a recurring task's job now, besides its ticks.

        Raises JobStateError if it has had such an extra run after `unless_run_since`.
        """
        key = checks.name("A schedule's key", key)
        since = unless_run_since and checks.moment("unless_run_since", unless_run_since)
        enqueued = await schedules.run_now(self._database, key, None, since, self._actor)
        if enqueued is None:
            raise JobNotFoundError(f"There is no schedule {key!r}")
        self._notify("queues", "dispatcher")
        job: Job[Any] = Job(self._backend, *enqueued)
        if not job.duplicate:
            audit.announce(self._backend, self._actor, "run_schedule", [job.id], schedule=key)
        return job

    async def clear_finished(self, older_than: Duration = 0) -> int:
        """Deletes finished, discarded and cancelled jobs, and returns how many. Never failed ones.

        Finished batches go too once they are an hour older, and their callbacks are over.
        """
        age, began = checks.seconds("older_than", older_than), time.monotonic()
        total, has_more = 0, True
        while has_more:
            # The cut-off stands still, or a busy queue would keep this going.
            cleared, has_more = await clearing.clear_finished(
                self._database, age + time.monotonic() - began, BATCH_SIZE
            )
            total += cleared
        cleared = BATCH_SIZE
        while cleared == BATCH_SIZE:
            cleared = await clearing.clear_leftovers(
                self._database, age + time.monotonic() - began, BATCH_SIZE
            )
        return total

    def failure_handler(self, task: str) -> str | None:
        """The name of a task's `on_failure`, if this app declares the task with one."""
        definition = self._backend.declarations.tasks.get(task)
        return definition.on_failure.name if definition and definition.on_failure else None

    @property
    def _database(self) -> Database:
        return self._backend.client().database

    def _notify(self, *topics: str) -> None:
        self._backend.client().notifier.send(topics)

    async def _act(
        self,
        action: str,
        ids: Ids,
        filter: Filter,
        on_progress: OnProgress,
        seen: Seen = ANYTHING,
        from_step: str | None = None,
    ) -> Effect:
        if from_step is not None:
            ids, from_step = actions.only_id(ids), checks.name("from_step", from_step)
        deed, effect = Deed(action, seen, self._actor, from_step), Effect()
        async for acted in actions.in_batches(self._backend.client(), deed, ids, filter):
            effect += Effect(len(acted.changed), acted.still_running)
            if acted.changed:
                audit.announce(self._backend, self._actor, action, sorted(acted.changed))
            if on_progress:
                on_progress(len(acted.changed))
        return effect
