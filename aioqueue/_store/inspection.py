"""Reads jobs and batches by their ids."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from aioqueue._core.records import (
    BatchInfo,
    ErrorInfo,
    JobInfo,
    JobState,
    Progress,
    StepInfo,
)
from aioqueue._store import sql
from aioqueue._store.connection.database import Database, Row

Standing = tuple[JobState, int, Progress | None]
"""A job's state, attempts and progress."""


async def jobs(database: Database, ids: Sequence[int]) -> list[JobInfo]:
    return [_job(row) for row in await database.fetch("get_jobs", sql.numbers(ids))]


async def states(database: Database, ids: Sequence[int]) -> dict[int, JobState]:
    rows = await database.fetch("get_states", sql.numbers(ids))
    return {job_id: JobState(state) for job_id, state in rows}


async def standings(database: Database, ids: Sequence[int]) -> dict[int, Standing]:
    rows = await database.fetch("get_standings", sql.numbers(ids))
    return {
        job_id: (JobState(state), attempts, _progress(progress))
        for job_id, state, attempts, progress in rows
    }


async def batch(database: Database, batch_id: int) -> BatchInfo | None:
    rows = await database.fetch("list_batches", batch_id, 1)
    return BatchInfo(**rows[0]) if rows and rows[0]["id"] == batch_id else None


def error_info(stored: dict[str, Any]) -> ErrorInfo:
    return ErrorInfo(**{**stored, "at": datetime.fromisoformat(stored["at"])})


def _progress(stored: str | None) -> Progress | None:
    return Progress(**json.loads(stored)) if stored else None


def _listed(stored: str | None) -> list[dict[str, Any]]:
    return json.loads(stored) if stored else []


def _step(signals: list[str] | None, keys: list[str] | None, **stored: Any) -> StepInfo:
    for name in ("started_at", "saved_at", "due_at"):
        stored[name] = stored[name] and datetime.fromisoformat(stored[name])
    return StepInfo(**stored, signals=list(zip(signals or (), keys or (), strict=True)))


def _job(row: Row) -> JobInfo:
    # The standard library reads these: orjson would turn big integers into floats.
    decoded = {
        "state": JobState(row["state"]),
        "arguments": json.loads(row["arguments"]),
        "errors": [error_info(error) for error in _listed(row["errors"])],
        "progress": _progress(row["progress"]),
        "result": row["result"] and json.loads(row["result"]),
        "steps": [_step(**step) for step in _listed(row["steps"])],
        "context": json.loads(row["context"]) if row["context"] else {},
    }
    return JobInfo(**{**row, **decoded})


async def endings(database: Database, ids: Sequence[int]) -> list[Row]:
    return await database.fetch("list_endings", sql.numbers(ids))
