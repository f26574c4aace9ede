"""Recurring tasks."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import asyncpg
import orjson

from aioqueue._core.errors import EnqueueError, JobStateError
from aioqueue._core.manual import ANYONE, Actor
from aioqueue._core.records import ScheduleInfo
from aioqueue._store import sql
from aioqueue._store.connection import callers
from aioqueue._store.connection.database import Database, Row
from aioqueue._store.submissions import KeyIsLocked, explained
from aioqueue._tasks.declarations import Schedule
from aioqueue._tasks.new_jobs import stored
from aioqueue._tasks.timing import Timing

_PATIENCE, _SCHEDULERS_PATIENCE = "2s", "50ms"
"""For a schedule that a caller's transaction has changed."""


async def now(database: Database) -> datetime:
    moment: datetime = await database.fetch_value("get_time")
    return moment


async def save(database: Database, schedules: Sequence[Schedule], declared_by: int | None) -> int:
    """Returns how many were saved: a dynamic schedule does not replace a live static one."""
    rows = _stored(schedules, await now(database))
    patience = _PATIENCE if declared_by is None else _SCHEDULERS_PATIENCE
    try:
        return int(await database.fetch_value("save_schedules", rows, declared_by, patience))
    except asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError:
        if declared_by is None:
            raise _locked(schedules[0].key) from None
    # Halving finds the one that a caller holds. Reconciling brings that one up again.
    halves = (schedules[: len(schedules) // 2], schedules[len(schedules) // 2 :])
    return sum([await save(database, half, declared_by) for half in halves]) if halves[0] else 0


async def delete(database: Database, key: str) -> bool:
    try:
        return bool(await database.fetch_value("delete_schedule", key, _PATIENCE))
    except asyncpg.LockNotAvailableError:
        raise _locked(key) from None


def _locked(key: str) -> JobStateError:
    return JobStateError(f"The schedule {key!r} is locked by a transaction that is still open")


async def save_on(connection: Any, schema: str, schedule: Schedule) -> tuple[bool, int]:
    """Returns whether it was saved, and the caller's transaction."""
    [moment] = await _fetch_on(connection, schema, "get_time")
    rows = _stored([schedule], moment)
    saved, transaction = await _fetch_on(connection, schema, "save_schedules", rows, None, None)
    return bool(saved), int(transaction)


async def delete_on(connection: Any, schema: str, key: str) -> bool:
    [deleted] = await _fetch_on(connection, schema, "delete_schedule", key, None)
    return bool(deleted)


async def _fetch_on(connection: Any, schema: str, name: str, *arguments: object) -> Sequence[Any]:
    with explained(schema):
        return await callers.fetch_row(connection, sql.query(name, schema), arguments)


def _stored(schedules: Sequence[Schedule], moment: datetime) -> str | None:
    first_ticks = {
        timing: timing.tick_after(moment) for timing in {each.timing for each in schedules}
    }
    return sql.json(
        [
            {**vars(each), "job": stored(each.job), "next_run_at": first_ticks[each.timing]}
            for each in schedules
        ]
    )


async def reconcile(database: Database, process_id: int, tasks: Sequence[str]) -> list[str]:
    """Deletes static schedules that have left the code. Returns the keys to declare again."""
    return [row[0] for row in await database.fetch("reconcile_schedules", process_id, tasks)]


async def upcoming(database: Database, process_id: int, limit: int) -> list[Row]:
    return await database.fetch("list_due_schedules", process_id, limit)


def timing_of(row: Row) -> Timing:
    return Timing(**orjson.loads(row["timing"]))


async def fire(database: Database, firings: Sequence[dict[str, Any]]) -> int:
    try:
        return int(await database.fetch_value("fire_schedules", sql.json(firings)))
    except asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError:
        raise KeyIsLocked from None


async def run_now(
    database: Database,
    key: str,
    tick: datetime | None = None,
    unless_run_since: datetime | None = None,
    actor: Actor = ANYONE,
) -> tuple[int, bool] | None:
    """The job's id, and whether it is an earlier unique one. None if there is no such schedule."""
    try:
        rows = await database.fetch(
            "run_schedule", key, tick, unless_run_since, actor.name, actor.via
        )
    except asyncpg.LockNotAvailableError:
        raise EnqueueError(
            f"The schedule {key!r} was not run: a transaction that is still open has changed it, "
            "or has enqueued a job with the same unique key. Try again when it has ended."
        ) from None
    if rows and rows[0]["job_id"] is None:
        raise JobStateError(f"The schedule {key!r} has been run by hand meanwhile")
    return (rows[0]["job_id"], rows[0]["is_duplicate"]) if rows else None


async def listed(
    database: Database,
    after: str = "",
    limit: int | None = None,
    containing: str = "",
    *,
    prefix: str = "",
    task: str | None = None,
) -> list[ScheduleInfo]:
    rows = await database.fetch("list_schedules", after, limit, containing, prefix, task)
    return [_info(row) for row in rows]


def _info(row: Row) -> ScheduleInfo:
    timing = timing_of(row)
    schedule = timing.schedule
    return ScheduleInfo(
        schedule=schedule if isinstance(schedule, str) else timedelta(seconds=schedule),
        timezone=timing.timezone,
        missed=timing.missed,
        **{name: value for name, value in row.items() if name != "timing"},
    )
