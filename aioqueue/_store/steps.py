"""Saves and reads the steps of running jobs. The calls that take lists serve many jobs at once."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from aioqueue._store import sql
from aioqueue._store.connection import callers
from aioqueue._store.connection.database import Database, Row
from aioqueue._store.submissions import Submission, explained, extra_time
from aioqueue._tasks.new_jobs import NewJob

_CHILDREN_PER_READ, _BYTES_PER_READ = 10_000, 4 * 2**20


class Step(NamedTuple):
    """The database's type `step_answer`."""

    job_id: int
    name: str
    kind: str
    is_saved: bool
    signal: str | None
    value: str | None
    is_large: bool | None


Save = tuple[int, int, str, str, float, str]
"""A job and its claim, and a step's name, kind, duration and value."""


class Brood(NamedTuple):
    """The children of one step."""

    job_id: int
    claim: int
    name: str
    jobs: Sequence[NewJob]


async def save(database: Database, process_id: int, saves: Sequence[Save]) -> list[bool]:
    """Returns whether each job is still held."""
    ids, claims, names, kinds, seconds, values = zip(*saves, strict=True)
    payloads = sql.texts(values)
    steps = sql.texts(names), sql.texts(kinds), sql.numbers(seconds), payloads
    timeout = database.timeout + extra_time(len(ids), len(payloads))
    answer = await database.fetch_value(
        "save_steps", process_id, sql.numbers(ids), sql.numbers(claims), *steps, timeout=timeout
    )
    lost = sql.read_numbers(answer)
    return [job_id not in lost for job_id in ids]


async def read(database: Database, job_ids: Sequence[int]) -> list[dict[str, Step]]:
    steps: dict[int, dict[str, Step]] = {job_id: {} for job_id in job_ids}
    for row in await database.fetch("read_steps", sql.numbers(job_ids)):
        steps[row[0]][row[1]] = Step(*row)
    return [steps[job_id] for job_id in job_ids]


async def read_value(database: Database, job_id: int, name: str) -> str | None:
    value: str | None = await database.fetch_value("read_step_value", job_id, name)
    return value


async def await_steps(
    database: Database, process_id: int, awaited: Sequence[dict[str, Any]]
) -> list[Step | None]:
    """Takes the database's type `awaited_step`. The step of a job that is lost is None."""
    rows = await database.fetch("await_steps", process_id, sql.json(awaited))
    steps = {(row[0], row[1]): Step(*row) for row in rows}
    return [steps.get((each["job_id"], each["name"])) for each in awaited]


async def start_children(
    database: Database, process_id: int, broods: Sequence[Brood]
) -> list[list[int] | None]:
    """Returns the ids of each one's new children, or None if its job is lost."""
    job_ids, claims, names, _ = zip(*broods, strict=True)
    submission = Submission([job for brood in broods for job in brood.jobs])
    [row] = await database.fetch(
        "start_children",
        process_id,
        sql.numbers(job_ids),
        sql.numbers(claims),
        sql.texts(names),
        *submission.arguments[:5],
        timeout=database.timeout + submission.extra_time,
    )
    lost, ids = map(sql.read_numbers, row)
    answers: list[list[int] | None] = []
    start = 0
    for brood in broods:
        own = ids[start : start + len(brood.jobs)]
        answers.append(None if brood.job_id in lost else [each for each in own if each])
        start += len(brood.jobs)
    return answers


async def read_children(database: Database, job_id: int, name: str, after_id: int) -> list[Row]:
    return await database.fetch(
        "read_children", job_id, name, after_id, _CHILDREN_PER_READ, _BYTES_PER_READ
    )


async def is_held(database: Database, process_id: int, job_id: int, claim: int) -> bool:
    return not await database.fetch_value("is_claim_lost", process_id, job_id, claim)


class Ticket(NamedTuple):
    """What it takes to save a step on a caller's connection."""

    schema: str
    process_id: int
    job_id: int
    claim: int
    name: str


async def save_on(connection: Any, ticket: Ticket) -> tuple[bool | None, bool]:
    """The function `save_step_once` describes the answer. Outside a loop, it blocks."""
    query, arguments = sql.query("save_step_once", ticket.schema), ticket[1:]
    with explained(ticket.schema):
        if not asyncio._get_running_loop():
            is_first, has_old_snapshot = callers.fetch_row_sync(connection, query, arguments)
        else:
            is_first, has_old_snapshot = await callers.fetch_row(connection, query, arguments)
    return is_first, has_old_snapshot
