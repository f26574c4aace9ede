"""Claims jobs and records what became of them."""

from collections.abc import Collection, Sequence
from typing import Any

import asyncpg

from aioqueue._store import sql
from aioqueue._store.connection.database import Database, Row

Scan = tuple[str, int, int, int]
"""A queue pattern, the priority and id to start after, and the last priority to include."""

# The columns of a claimed job. A record is read faster by position than by name.
ID, TASK, ARGUMENTS, QUEUE, PRIORITY, ATTEMPT, WAITED, SLOTS, DETAILS = range(9)


class Pruned(Exception):
    """This process is no longer registered, so it holds no claims."""


class Report:
    """What a process has to say about its claims. The function `settle` describes the parts."""

    __slots__ = ("cancelled", "claims", "finished", "outcomes", "results", "started")

    def __init__(self) -> None:
        self.finished: list[int] = []
        self.claims: list[int] = []
        self.results: dict[str, str] = {}
        self.outcomes: dict[str, dict[str, Any]] = {}
        self.started: list[int] = []
        self.cancelled: Collection[int] = ()
        """Set by the exchange: those that ended as cancelled, whatever their outcome said."""

    def arguments(self) -> tuple[str, str, str | None]:
        parts = {"results": self.results, "outcomes": self.outcomes, "started": self.started}
        rest = {name: part for name, part in parts.items() if part}
        return sql.integers(self.finished), sql.integers(self.claims), sql.json(rest or None)


async def exchange(
    database: Database,
    process_id: int,
    serial: int,
    wanted: int,
    scans: Sequence[Scan],
    report: Report,
    keep_finished: bool,
) -> list[Row]:
    try:
        rows = await database.fetch(
            "exchange_jobs",
            process_id,
            serial,
            wanted,
            sql.json(scans),
            *report.arguments(),
            keep_finished,
        )
    except asyncpg.NoDataFoundError:
        raise Pruned from None
    if report.outcomes:
        report.cancelled = {row[ID] for row in rows if row[TASK] is None}
        del rows[: len(report.cancelled)]
    return rows


async def settle(
    database: Database, process_id: int, outcomes: dict[str, dict[str, Any]]
) -> dict[int, bool]:
    """Returns the jobs that the process still held, and whether each ended as cancelled."""
    return dict(await database.fetch("settle_jobs", process_id, sql.json(outcomes)))


async def orphaned_claims(database: Database, limit: int) -> list[Row]:
    return await database.fetch("list_orphaned_claims", limit)


async def claims_of(database: Database, process_id: int) -> list[Row]:
    return await database.fetch("list_claims", process_id)


async def cancelling(database: Database, process_id: int) -> set[int]:
    return {row[0] for row in await database.fetch("list_cancelling", process_id)}


async def write_progress(
    database: Database, job_id: int, process_id: int, claim: int, progress: dict[str, Any]
) -> None:
    await database.fetch("update_progress", job_id, process_id, claim, sql.json(progress))


async def work_remains(
    database: Database,
    process_id: int,
    queues: Sequence[str],
    tasks: Sequence[str],
    *,
    dispatches: bool,
) -> bool:
    return bool(await database.fetch_value("find_work", process_id, queues, tasks, dispatches))
