"""A test's time, which skips from one thing that falls due to the next."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from aioqueue._client.backend import Backend
from aioqueue._core.records import ScheduleInfo
from aioqueue._runtime.drain import Drain
from aioqueue._store import schedules, timers
from aioqueue._store.connection.database import Database
from aioqueue._store.timers import Timer
from aioqueue._tasks.timing import Timing

_SAME_MOMENT = timedelta(seconds=0.1)
"""Jobs that one loop enqueued with one delay are due milliseconds apart, and run together."""
_LONGEST_ORDERED_CHAIN = 100
"""Past it, all waits end at once. A job that polls may be waiting for one that is days away."""
_LONGEST_CHAIN = 200
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


class SandboxClock:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._skipped = timedelta()
        self._ticks: _Ticks | None = None

    async def advance(self, drain: Drain, duration: timedelta) -> None:
        """Only skipped time counts, so the time that jobs take to run uses none of `duration`."""
        end = self._skipped + duration
        self._ticks = ticks = self._ticks or _Ticks(datetime.now(UTC), self._skipped)
        static = list(self._backend.declarations.schedules.values())
        await schedules.save(self._database, static, declared_by=0)
        while True:
            pending = await self._run_what_is_due(drain)
            if self._skipped == end:
                return
            stop = await ticks.first_until(self._database, self._skipped, end)
            await self._skip(min(stop - self._skipped, _first_moment(pending)))
            await ticks.fire(self._database, self._skipped)

    async def skip_delays(self, drain: Drain) -> bool:
        """Goes on for as long as time alone will start a job. False if that would be for ever."""
        chain = 0
        chains: dict[timedelta, int] = {}
        """For each time that a job waits for, how many delays in a row have led to it."""
        while chain <= _LONGEST_CHAIN:
            pending = await self._run_what_is_due(drain)
            wanted = {self._reading(each): each for each in pending if each.kind != "deadline"}
            if not wanted:
                return True
            chains = {
                at: chains.get(at, chain + (timer.kind == "delay")) for at, timer in wanted.items()
            }
            is_ordered = chain < _LONGEST_ORDERED_CHAIN
            duration = _first_moment(pending) if is_ordered else wanted[max(wanted)].left
            due = [chains[at] for at, timer in wanted.items() if timer.left <= duration]
            chain = max(due, default=chain)
            await self._skip(duration)
        return False

    @property
    def _database(self) -> Database:
        return self._backend.client().database

    def _reading(self, timer: Timer) -> timedelta:
        """Its time on this clock, which no skip changes."""
        return timer.due_at - _EPOCH + self._skipped

    async def _run_what_is_due(self, drain: Drain) -> list[Timer]:
        """Returns the timers that are then left."""
        tasks = list(self._backend.declarations.tasks)
        while True:
            self._backend.client().notifier.deliver(("queues", "dispatcher"))
            await drain.wait(is_patient=False)
            pending = await timers.listed(self._database, tasks)
            if pending and pending[0].left <= timedelta():
                await asyncio.sleep(0.005)
            # Asked again, since a dispatcher may have just turned a timer into a ready job.
            elif not await drain.work_remains(is_patient=False):
                return pending

    async def _skip(self, duration: timedelta) -> None:
        await timers.skip(self._database, duration)
        self._skipped += duration


def _first_moment(pending: Sequence[Timer]) -> timedelta:
    """How long it is until the first timer, and those that go with it."""
    together = (each.left for each in pending if each.left - pending[0].left <= _SAME_MOMENT)
    return max(together, default=timedelta.max)


class _Ticks:
    """The schedules' next ticks. Its times are given as the time skipped by then."""

    def __init__(self, now: datetime, skipped: timedelta) -> None:
        self._origin = now - skipped
        self._next: dict[tuple[str, Timing], datetime] = {}

    async def first_until(self, database: Database, now: timedelta, end: timedelta) -> timedelta:
        """The next tick's time, or else `end`. A tick that nobody advanced through is dropped."""
        known, self._next, moment = self._next, {}, self._origin + now
        for info in await schedules.listed(database):
            schedule = info.key, _timing(info)
            tick = known.get(schedule, moment)
            self._next[schedule] = tick if tick > moment else schedule[1].tick_after(moment)
        return min([end, *(tick - self._origin for tick in self._next.values())])

    async def fire(self, database: Database, now: timedelta) -> None:
        for (key, _), tick in self._next.items():
            if tick - self._origin == now:
                await schedules.run_now(database, key, tick)


def _timing(info: ScheduleInfo) -> Timing:
    schedule = info.schedule if isinstance(info.schedule, str) else info.schedule.total_seconds()
    return Timing(schedule, info.timezone, info.missed)
