"""Counts that are exact up to a point, and estimated from a sample of a table's pages past it."""

from collections import Counter
from datetime import timedelta

from aioqueue._core.records import UNFINISHED_STATES, JobState
from aioqueue._core.survey_records import Count, FailureGroup, QueueSurvey
from aioqueue._store import sql
from aioqueue._store.connection.database import Database, Row

_MOST_COUNTED = 20_000
_PAGES_SAMPLED = 128
_MOST_PROBED = 10
_SAMPLED_STATES = [state for state in UNFINISHED_STATES if state is not JobState.CLAIMED]


async def queues(database: Database) -> list[QueueSurvey]:
    tally = _Tally()
    rows_read: Counter[str] = Counter()  # not jobs, since a ready row holds many
    for state, queue, jobs, age, rows in await database.fetch(
        "count_queue_fronts", _MOST_COUNTED + 1
    ):
        tally.note(state, queue, jobs, age)
        rows_read[state] += rows
    if overflowing := [state for state in _SAMPLED_STATES if rows_read[state] > _MOST_COUNTED]:
        await _add_samples(database, tally, overflowing)
    if JobState.READY in tally.estimated:
        # A sample would miss a short queue beside a long one.
        tally.note_probes(await database.fetch("probe_ready_queues", _MOST_PROBED))
    return tally.surveys()


async def failures(database: Database) -> list[FailureGroup]:
    pages = (await _pages_to_sample(database))[JobState.FAILED]
    rows = await database.fetch(
        "group_failures", _MOST_COUNTED, sql.integers(list(pages)), pages.step
    )
    return [
        FailureGroup(task, error_type, Count(jobs, exact), *details)
        for task, error_type, jobs, exact, *details in rows
    ]


class _Tally:
    """Keeps the highest figure for each queue and state: a sample may see fewer than a count."""

    def __init__(self) -> None:
        self.estimated: set[str] = set()
        self._jobs: dict[str, Counter[str]] = {
            state: Counter() for state in (*_SAMPLED_STATES, JobState.CLAIMED, "paused")
        }
        self._ages: dict[str, timedelta] = {}

    def note(self, state: str, queue: str, jobs: int, age: timedelta | None) -> None:
        self._jobs[state][queue] = max(jobs, self._jobs[state].get(queue, 0))
        if age is not None:
            self._ages[queue] = max(age, self._ages.get(queue, age))

    def note_probes(self, probes: list[Row]) -> None:
        """A probe that stopped short of its limit has seen its whole queue."""
        for state, queue, jobs, age in probes:
            self.note(state, queue, jobs, age)
            if jobs < _MOST_PROBED:
                self._jobs[state][queue] = jobs

    def surveys(self) -> list[QueueSurvey]:
        states = (*_SAMPLED_STATES, JobState.CLAIMED)
        return [
            QueueSurvey(
                name=queue,
                counts={state: self._count(state, queue) for state in states},
                oldest_ready_age=self._ages.get(queue),
                paused=queue in self._jobs["paused"],
            )
            for queue in sorted(set().union(*self._jobs.values()))
        ]

    def _count(self, state: str, queue: str) -> Count:
        jobs = self._jobs[state].get(queue, 0)
        return Count(
            jobs, state not in self.estimated or (state == "ready" and jobs < _MOST_PROBED)
        )


async def _add_samples(database: Database, tally: _Tally, states: list[JobState]) -> None:
    pages = await _pages_to_sample(database)
    rows = await database.fetch(
        "sample_queues",
        [state for state in states for _ in pages[state]],
        sql.integers([page for state in states for page in pages[state]]),
    )
    for state, queue, jobs, age in rows:
        tally.note(state, queue, jobs * pages[state].step, age)
    tally.estimated = {state for state in states if pages[state].step > 1}


async def _pages_to_sample(database: Database) -> dict[str, range]:
    """Evenly spaced: jobs lie in runs, which TABLESAMPLE's random pages measure far worse."""
    [sizes] = await database.fetch("measure_tables")
    return {state: range(0, size, size // _PAGES_SAMPLED + 1) for state, size in sizes.items()}
