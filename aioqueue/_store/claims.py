"""Reads and settles claims outside a worker's exchanges."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from aioqueue._core.settings import QueueRange
from aioqueue._store import sql
from aioqueue._store.connection.database import Database, Row


async def of_process(database: Database, process_id: int) -> list[Row]:
    return await database.fetch("list_claims", process_id)


async def orphaned(database: Database, limit: int) -> list[Row]:
    return await database.fetch("list_orphaned_claims", limit)


async def cancelling(database: Database, process_id: int) -> set[int]:
    return {row[0] for row in await database.fetch("list_cancelling", process_id)}


async def settle(
    database: Database, process_id: int, outcomes: Sequence[dict[str, Any]]
) -> dict[int, bool]:
    """Returns the jobs that the process still held, and whether each ended as cancelled."""
    return dict(await database.fetch("settle_jobs", process_id, sql.json(outcomes)))


async def arguments_of(database: Database, job_id: int) -> str:
    return str(await database.fetch_value("get_arguments", job_id) or "{}")


async def write_progress(
    database: Database, job_id: int, process_id: int, claim: int, progress: dict[str, Any]
) -> None:
    await database.fetch("update_progress", job_id, process_id, claim, sql.json(progress))


class UnknownJobs(NamedTuple):
    """The function `claim_unknown_jobs` describes these."""

    after_priority: int | None = None
    after_id: int | None = None
    tasks: Sequence[str] = ()
    has_claimed: bool = False


async def claim_unknown_jobs(
    database: Database,
    process_id: int,
    serial: int,
    queues: Sequence[QueueRange],
    patience: float,
    runs: int,
    last: UnknownJobs,
) -> UnknownJobs:
    firsts, lasts = zip(*queues, strict=True)
    position = last.after_priority, last.after_id
    [row] = await database.fetch(
        "claim_unknown_jobs", process_id, serial, firsts, lasts, patience, runs, *position
    )
    return UnknownJobs(**row)
