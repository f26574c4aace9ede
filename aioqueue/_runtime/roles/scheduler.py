"""Enqueues the ticks of recurring tasks."""

import time
from datetime import datetime, timedelta
from typing import Any

from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._store import schedules
from aioqueue._store.connection.database import Row
from aioqueue._store.submissions import KeyIsLocked

_BATCH_SIZE = 200
_INTERVAL = 1.0
_RECONCILE_INTERVAL = 10.0
_LATE = timedelta(seconds=1)
_AWAY = timedelta(seconds=10)


class Scheduler(Role):
    """A tick counts as missed if it came while this scheduler was not looking."""

    name = "scheduler"

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self._declared: set[str] = set()
        self._reconciled_at = -float("inf")
        self._last_look: datetime | None = None
        self._missed_before: datetime | None = None

    async def poll(self) -> float:
        if self.process.stopping:
            return _INTERVAL
        await self._declare()
        rows = await schedules.upcoming(self.database, self.process.id, _BATCH_SIZE)
        if not rows:
            return _INTERVAL
        now: datetime = rows[0]["now"]
        if self._last_look is None or now - self._last_look > _AWAY:
            self._missed_before = now - _LATE
        self._last_look = now

        due = [row for row in rows if row["next_run_at"] <= now]
        if not due:
            return min(float((rows[0]["next_run_at"] - now).total_seconds()), _INTERVAL)
        firings = [firing for row in due if (firing := self._plan(row, now))]
        if await self._fire(firings):
            self.process.client.notifier.send(("queues", "dispatcher"))
            return 0
        return 0.05 if firings else _INTERVAL  # another scheduler is at them

    async def _declare(self) -> None:
        static = self.process.declarations.schedules
        keys = static.keys() - self._declared
        if not keys and time.monotonic() - self._reconciled_at > _RECONCILE_INTERVAL:
            tasks = list(self.process.declarations.tasks)
            keys = set(await schedules.reconcile(self.database, self.process.id, tasks))
            self._reconciled_at = time.monotonic()
        if keys:
            await schedules.save(self.database, [static[key] for key in keys], self.process.id)
            self._declared |= keys

    def _plan(self, row: Row, now: datetime) -> dict[str, Any] | None:
        assert self._missed_before
        try:
            timing = schedules.timing_of(row)
            ticks, next_run_at = timing.plan(row["next_run_at"], now, self._missed_before)
        except Exception as error:  # such as a time zone that this machine lacks
            self.process.hooks.report(f"the schedule {row['key']}", error)
            return None
        state = {"key": row["key"], "declared_at": row["declared_at"], "due_at": row["next_run_at"]}
        return {**state, "ticks": ticks, "next_run_at": next_run_at}

    async def _fire(self, firings: list[dict[str, Any]]) -> int:
        try:
            return await schedules.fire(self.database, firings)
        except KeyIsLocked:
            # Halving finds the one whose unique key is held, and lets the others through.
            half = len(firings) // 2
            return (
                await self._fire(firings[:half]) + await self._fire(firings[half:]) if half else 0
            )
