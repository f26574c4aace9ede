"""Small reads for people: a page of jobs or batches, why a job waits."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta

from aioqueue._core.records import BatchInfo, JobState
from aioqueue._core.survey_records import ActionInfo, Count, JobSummary, Obstacle, Wait
from aioqueue._store import sql
from aioqueue._store.connection.database import Database, Row

_MOST_COUNTED_AHEAD = 10_000


async def jobs(database: Database, ids: Sequence[int]) -> list[JobSummary]:
    return [_job(row) for row in await database.fetch("summarize_jobs", sql.integers(ids))]


async def actions(database: Database, job_id: int, limit: int) -> list[ActionInfo]:
    return [ActionInfo(**row) for row in await database.fetch("list_manual_actions", job_id, limit)]


async def oldest_claims(database: Database, process_ids: Sequence[int], limit: int) -> list[int]:
    rows = await database.fetch("list_oldest_claims", sql.integers(process_ids), limit)
    return [row[0] for row in rows]


async def id_at(database: Database, moment: datetime, shift: timedelta) -> int:
    """The id from which on jobs were enqueued at `moment + shift` or later."""
    return int(await database.fetch_value("find_id_at_time", moment, shift))


async def batches(database: Database, before: int | None, limit: int) -> list[BatchInfo]:
    rows = await database.fetch("list_batches", (before or 2**63) - 1, limit)
    return [BatchInfo(**row) for row in rows]


async def wait(database: Database, job_id: int) -> Wait | None:
    rows = await database.fetch("explain_wait", job_id, _MOST_COUNTED_AHEAD)
    if not rows:
        return None
    [row] = rows
    return Wait(row["paused"], row["awaits_known_task"], row["key"] and _obstacle(row))


def _obstacle(row: Row) -> Obstacle:
    return Obstacle(
        key=row["key"],
        size=row["size"],
        period=row["period"],
        held=row["held"],
        holder_ids=row["holder_ids"],
        next_slot_at=row["next_slot_at"],
        ahead=Count(row["ahead"], exact=row["ahead"] < _MOST_COUNTED_AHEAD),
    )


def _job(row: Row) -> JobSummary:
    arguments = row["arguments"] and json.loads(row["arguments"])
    return JobSummary(**{**row, "state": JobState(row["state"]), "arguments": arguments})
