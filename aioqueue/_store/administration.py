"""Steers jobs and queues on behalf of people."""

from collections.abc import Sequence

import asyncpg

from aioqueue._core.manual import Actor, Seen
from aioqueue._core.records import (
    ELIGIBLE_STATES,
    JobState,
    ProcessInfo,
)
from aioqueue._store import sql
from aioqueue._store.connection.database import Database

_CONFLICTS = (
    asyncpg.LockNotAvailableError,
    asyncpg.DeadlockDetectedError,
    asyncpg.UniqueViolationError,  # another action on one of the jobs came first
)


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


async def processes(database: Database) -> list[ProcessInfo]:
    return [ProcessInfo(**row) for row in await database.fetch("list_processes")]


async def pause(database: Database, queue: str) -> None:
    await database.fetch("pause_queue", queue)


async def resume(database: Database, queue: str) -> None:
    await database.fetch("resume_queue", queue)
