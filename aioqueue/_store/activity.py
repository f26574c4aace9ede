"""The figures behind the charts: what has run, and the backlogs over time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import asyncpg
import orjson

from aioqueue._core.histograms import Histogram
from aioqueue._core.survey_records import Backlogs, Period, TaskSurvey
from aioqueue._store import sql
from aioqueue._store.connection.database import Database

Subject = tuple[str, str]
"""A kind, which is task, queue or all, and a name."""
ALL = ("all", "")
LENGTHS = (timedelta(minutes=1), timedelta(minutes=30), timedelta(hours=3))
"""Of the periods that are stored."""

_MOST_BACKLOGS = 2000


@dataclass
class Totals:
    """What a process has done since it last said so."""

    started: int = 0
    finished: int = 0
    errored: int = 0
    settled: int = 0
    seconds_waited: float = 0
    run_times: Histogram = field(default_factory=Histogram)
    waits: Histogram = field(default_factory=Histogram)

    def add(self, other: Totals) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


async def record(database: Database, totals: Mapping[Subject, Totals]) -> bool:
    """False if another process holds the rows."""
    rows = [
        {
            **vars(each),
            "kind": kind,
            "name": name,
            "run_times": _stored(each.run_times),
            "waits": _stored(each.waits),
        }
        for (kind, name), each in totals.items()
    ]
    try:
        await database.fetch("record_activity", sql.json(rows))
    except asyncpg.LockNotAvailableError:
        return False
    return True


async def begin_sample(database: Database) -> datetime | None:
    """None if another process has taken this minute's."""
    moment: datetime | None = await database.fetch_value("begin_backlog_sample")
    return moment


async def record_backlogs(database: Database, moment: datetime, jobs: Counter[str]) -> None:
    sample = {**dict(jobs.most_common(_MOST_BACKLOGS)), "": jobs.total()}
    await database.fetch("record_backlogs", moment, sql.json(sample))


async def clear(database: Database, size: int) -> int:
    return int(await database.fetch_value("clear_statistics", size))


async def periods(
    database: Database, subject: Subject, step: timedelta, steps: int
) -> list[Period]:
    return [Period(**row) for row in await database.fetch("sum_activity", step, steps, *subject)]


async def tasks(
    database: Database, step: timedelta, steps: int, name: str | None
) -> list[TaskSurvey]:
    return [
        TaskSurvey(task, finished, errored, _summed(parts, "run_times"), _summed(parts, "waits"))
        for task, finished, errored, parts in await database.fetch("sum_tasks", step, steps, name)
    ]


async def backlogs(database: Database, before: datetime) -> Backlogs | None:
    rows = await database.fetch("get_backlogs", before)
    return Backlogs(rows[0][0], orjson.loads(rows[0][1])) if rows else None


def _stored(histogram: Histogram) -> dict[str, float]:
    return {str(bucket): round(weight, 1) for bucket, weight in histogram.weights.items()}


def _summed(histograms: str | None, name: str) -> Histogram:
    stored = (period[name].items() for period in orjson.loads(histograms or "[]"))
    return sum((Histogram({int(n): weight for n, weight in each}) for each in stored), Histogram())
