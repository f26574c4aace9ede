"""Reads and steers jobs on behalf of people."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import asyncpg

from aioqueue._core.manual import Actor, Seen
from aioqueue._core.records import (
    ELIGIBLE_STATES,
    BatchInfo,
    ErrorInfo,
    JobInfo,
    JobState,
    ProcessInfo,
    Progress,
    QueueStats,
)
from aioqueue._store import sql
from aioqueue._store.connection.database import Database, Row

_COUNTING_TIMEOUT = 120
_CONFLICTS = (
    asyncpg.LockNotAvailableError,
    asyncpg.DeadlockDetectedError,
    asyncpg.UniqueViolationError,  # another action on one of the jobs came first
)

Standing = tuple[JobState, int, Progress | None]
"""A job's state, attempts and progress."""


@dataclass(frozen=True)
class Criteria:
    queue: str | None = None
    task: str | None = None
    error_type: str | None = None
    batch_id: int | None = None
    since: datetime | None = None
    until: datetime | None = None


async def search(
    database: Database, state: JobState | None, criteria: Criteria, before: int | None, window: int
) -> tuple[list[int], int | None]:
    """Looks at the `window` newest jobs of a state with ids under `before`.

    Returns the ids that match, newest first, and the `before` to go on with, if any.
    """
    [(ids, last_seen)] = await database.fetch(
        "search_jobs", state, before or 2**63 - 1, window, *vars(criteria).values()
    )
    return json.loads(ids), last_seen


async def jobs(database: Database, ids: Sequence[int]) -> list[JobInfo]:
    return [_job(row) for row in await database.fetch("get_jobs", sql.integers(ids))]


async def states(database: Database, ids: Sequence[int]) -> dict[int, JobState]:
    rows = await database.fetch("get_states", sql.integers(ids))
    return {job_id: JobState(state) for job_id, state in rows}


async def standings(database: Database, ids: Sequence[int]) -> dict[int, Standing]:
    rows = await database.fetch("get_standings", sql.integers(ids))
    return {
        job_id: (JobState(state), attempts, _progress(progress))
        for job_id, state, attempts, progress in rows
    }


async def act(
    database: Database, action: str, ids: Sequence[int], seen: Seen, actor: Actor
) -> tuple[dict[int, JobState], Sequence[int]]:
    """Retries, discards, cancels or hastens jobs.

    Returns those that it changed, with the states that they had, and those to come back for.
    """
    states = [state for state in ELIGIBLE_STATES[action] if state in seen.states]
    bounds = states, seen.at, seen.count
    try:
        rows = await database.fetch(
            "act_on_jobs", action, sql.integers(ids), *bounds, actor.name, actor.via
        )
    except _CONFLICTS:
        return {}, ids
    changed = {job_id: JobState(state) for job_id, state, is_changed in rows if is_changed}
    return changed, [row["id"] for row in rows if not row["is_changed"]]


async def batch(database: Database, batch_id: int) -> BatchInfo | None:
    rows = await database.fetch("list_batches", batch_id, 1)
    return BatchInfo(**rows[0]) if rows and rows[0]["id"] == batch_id else None


async def queues(database: Database) -> list[QueueStats]:
    rows = await database.fetch("count_queues", timeout=_COUNTING_TIMEOUT)
    return [QueueStats(**row) for row in rows]


async def processes(database: Database) -> list[ProcessInfo]:
    return [ProcessInfo(**row) for row in await database.fetch("list_processes")]


async def pause(database: Database, queue: str) -> None:
    await database.fetch("pause_queue", queue)


async def resume(database: Database, queue: str) -> None:
    await database.fetch("resume_queue", queue)


def error_info(stored: dict[str, Any]) -> ErrorInfo:
    return ErrorInfo(**{**stored, "at": datetime.fromisoformat(stored["at"])})


def _progress(stored: str | None) -> Progress | None:
    return Progress(**json.loads(stored)) if stored else None


def _job(row: Row) -> JobInfo:
    # The standard library reads these: orjson would turn big integers into floats.
    decoded = {
        "state": JobState(row["state"]),
        "arguments": json.loads(row["arguments"]),
        "errors": [error_info(error) for error in json.loads(row["errors"] or "[]")],
        "progress": _progress(row["progress"]),
        "result": row["result"] and json.loads(row["result"]),
    }
    return JobInfo(**{**row, **decoded})


async def endings(database: Database, ids: Sequence[int]) -> list[Row]:
    return await database.fetch("list_endings", sql.integers(ids))
