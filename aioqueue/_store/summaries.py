"""Small reads for people: a page of jobs or batches, why a job waits."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from aioqueue._core.records import BatchInfo, JobState
from aioqueue._core.survey_records import (
    ActionInfo,
    Chunk,
    Count,
    JobSummary,
    Obstacle,
    Terms,
    Wait,
)
from aioqueue._store import sql
from aioqueue._store.connection.database import Database, Row

_MOST_COUNTED_AHEAD = 10_000
_LARGEST_STEP_VALUE = 10_000


async def jobs(database: Database, ids: Sequence[int]) -> list[JobSummary]:
    return [_job(row) for row in await database.fetch("summarize_jobs", sql.numbers(ids))]


async def actions(database: Database, job_id: int, limit: int) -> list[ActionInfo]:
    return [ActionInfo(**row) for row in await database.fetch("list_manual_actions", job_id, limit)]


async def oldest_claims(database: Database, process_ids: Sequence[int], limit: int) -> list[int]:
    rows = await database.fetch("list_oldest_claims", sql.numbers(process_ids), limit)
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
    chunk = row["chunk_size"] and Chunk(
        row["chunk_size"], row["chunk_members"], row["chunk_due_at"], row["chunk_leader_id"]
    )
    return Wait(
        paused=row["paused"],
        awaits_known_task=row["awaits_known_task"],
        obstacle=_obstacle(row) if row["key"] and not chunk else None,
        chunk=chunk,
        steps=row["awaited_steps"] or [],
        is_cancelled=row["is_cancelled"],
    )


async def terms(database: Database, job_id: int) -> Terms | None:
    rows = await database.fetch("get_job_terms", job_id)
    return Terms(**rows[0]) if rows else None


async def step_values(database: Database, job_id: int, names: Sequence[str]) -> dict[str, Any]:
    rows = await database.fetch("list_step_values", job_id, names, _LARGEST_STEP_VALUE)
    return {name: _step_value(stored, may_be_wrapped) for name, may_be_wrapped, stored in rows}


def _step_value(stored: str | None, may_be_wrapped: bool) -> Any:
    if stored is None:
        return f"… more than {_LARGEST_STEP_VALUE:,} bytes"
    if may_be_wrapped:
        from aioqueue._codec.annotated import without_type  # loads pydantic, unlike the rest

        _, stored = without_type(stored)
    return json.loads(stored)


def _obstacle(row: Row) -> Obstacle:
    return Obstacle(
        key=row["key"],
        size=row["size"],
        period=row["period"],
        held=row["held"],
        holder_ids=sql.read_numbers(row["holder_ids"]),
        next_slot_at=row["next_slot_at"],
        ahead=Count(row["ahead"], exact=row["ahead"] < _MOST_COUNTED_AHEAD),
    )


def _job(row: Row) -> JobSummary:
    decoded = {
        "state": JobState(row["state"]),
        "arguments": row["arguments"] and json.loads(row["arguments"]),
        "other_values": json.loads(row["other_values"] or "[]"),
    }
    return JobSummary(**{**row, **decoded})
