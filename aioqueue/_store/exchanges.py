"""A worker's one round trip: it settles its last jobs, and claims the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import asyncpg

from aioqueue._store import sql
from aioqueue._store.connection.database import Database


class Pruned(Exception):
    """This process is no longer registered, so it holds no claims."""


@dataclass(slots=True)
class Report:
    """What a process has to say about its claims. The function `settle_jobs` describes it."""

    finished: list[int] = field(default_factory=list)
    finished_claims: list[int] = field(default_factory=list)
    result_ids: list[int] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    outcomes: list[dict[str, Any]] = field(default_factory=list)
    started: list[int] = field(default_factory=list)
    started_claims: list[int] = field(default_factory=list)


class Scan(NamedTuple):
    """A part of the order (priority, id) in which to look for the jobs of a range of queues."""

    first_queue: str
    last_queue: str
    after_priority: int
    after_id: int
    last_priority: int


class Request(NamedTuple):
    """What a process wants to claim. The function `claim_jobs` describes it."""

    wanted: int = 0
    most_bytes: int = 0
    scans: Sequence[Scan] = ()
    takes_one_suspect: bool = False


class Answer(NamedTuple):
    """The settled jobs that ended as `cancelled`, whether another job was waiting for one of
    them to end, and the database's type `claim`.
    """

    cancelled: list[int]
    was_awaited: bool | None
    ids: list[int]
    tasks: list[str]
    queues: list[str]
    arguments: list[str]
    attempts: list[int]
    seconds_waited: list[float]
    gate_keys: list[str | None]
    details: str | None
    postponements: str | None
    has_more: bool
    search_seconds: float
    marks: str


_NO_SCANS = ((),) * len(Scan._fields)


async def exchange(
    database: Database,
    process_id: int,
    serial: int,
    report: Report,
    request: Request,
    *,
    keeps_finished: bool,
) -> Answer:
    scans = zip(*request.scans, strict=True) if request.scans else _NO_SCANS
    first_queues, last_queues, *bounds = scans
    try:
        [row] = await database.fetch(
            "exchange_jobs",
            process_id,
            sql.numbers(report.finished),
            sql.numbers(report.finished_claims),
            sql.numbers(report.result_ids),
            sql.texts(report.results),
            sql.json(report.outcomes or None),
            sql.numbers(report.started),
            sql.numbers(report.started_claims),
            keeps_finished,
            serial,
            request.wanted,
            request.most_bytes,
            first_queues,
            last_queues,
            *map(sql.numbers, bounds),
            request.takes_one_suspect,
        )
    except asyncpg.NoDataFoundError:
        raise Pruned from None
    return await _with_large_arguments(database, _answer(*row))


async def fill_chunk(
    database: Database,
    process_id: int,
    leader: tuple[int, int],
    serial: int,
    wanted: int,
    most_bytes: int,
) -> Answer:
    """Claims the jobs that run with a leader, which is given as its id and claim."""
    [row] = await database.fetch("fill_chunk", process_id, *leader, serial, wanted, most_bytes)
    return await _with_large_arguments(database, _answer(*row))


def _answer(
    cancelled: str | None,
    was_awaited: bool | None,
    ids: str | None,
    tasks: list[str],
    queues: list[str],
    arguments: list[str],
    attempts: str | None,
    seconds_waited: str | None,
    *rest: Any,
) -> Answer:
    read = sql.read_numbers
    jobs = read(ids), tasks, queues, arguments, read(attempts), read(seconds_waited)
    return Answer(read(cancelled), was_awaited, *jobs, *rest)


async def _with_large_arguments(database: Database, answer: Answer) -> Answer:
    if answer.ids and not all(answer.arguments):
        places = [place for place, arguments in enumerate(answer.arguments) if not arguments]
        ids = [answer.ids[place] for place in places]
        rows = await database.fetch("read_arguments", sql.numbers(ids))
        for place, [arguments] in zip(places, rows, strict=True):
            answer.arguments[place] = arguments
    return answer
