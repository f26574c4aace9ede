"""Steers jobs and queues on behalf of people."""

from collections.abc import Sequence
from typing import NamedTuple

import asyncpg

from aioqueue._core.errors import ConfigError
from aioqueue._core.manual import Actor, Deed, Recipient
from aioqueue._core.records import (
    ELIGIBLE_STATES,
    ProcessInfo,
)
from aioqueue._store import sql
from aioqueue._store.connection.database import Database

_CONFLICTS = (
    asyncpg.LockNotAvailableError,
    asyncpg.DeadlockDetectedError,
    asyncpg.UniqueViolationError,  # another action on one of the jobs came first
)


class Acted(NamedTuple):
    changed: list[int]
    still_running: int
    locked: Sequence[int]
    """Those to come back for."""


class UnknownStep(Exception):
    pass


async def act(database: Database, deed: Deed, ids: Sequence[int]) -> Acted:
    """Retries, discards, cancels or hastens jobs."""
    seen, eligible = deed.seen, ELIGIBLE_STATES[deed.action]
    states = [state for state in eligible if state in seen.states]
    is_bounded = len(states) < len(eligible) or (seen.at, seen.count) != (None, None)
    bounds = states, is_bounded, seen.at, seen.count
    record = deed.actor.name, deed.actor.via, deed.from_step
    try:
        [(changed, still_running, locked)] = await database.fetch(
            "act_on_jobs", deed.action, sql.numbers(ids), *bounds, *record
        )
    except _CONFLICTS:
        return Acted([], 0, ids)
    except asyncpg.NoDataFoundError:
        raise UnknownStep from None
    return Acted(sql.read_numbers(changed), still_running, sql.read_numbers(locked))


async def signal(
    database: Database, name: str, value: str, to: Recipient, actor: Actor
) -> int | None:
    """Returns the job that got it, if one had such a wait."""
    wait = name, to.key, to.job_id, to.step, to.seen_at
    try:
        job_id: int | None = await database.fetch_value(
            "signal_by_hand", *wait, value, actor.name, actor.via
        )
    except asyncpg.DataError as error:
        raise ConfigError(f"Signal {name}: {error}") from None
    return job_id


async def processes(database: Database) -> list[ProcessInfo]:
    return [ProcessInfo(**row) for row in await database.fetch("list_processes")]


async def pause(database: Database, queue: str) -> None:
    await database.fetch("pause_queue", queue)


async def resume(database: Database, queue: str) -> None:
    await database.fetch("resume_queue", queue)
