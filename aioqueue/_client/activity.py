"""Counts what a process does with jobs, for the dashboard's charts."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from aioqueue._store import activity
from aioqueue._store.activity import ALL, Subject, Totals
from aioqueue._store.connection.database import Database

_MOST_NOTED = 50_000
_MOST_SUBJECTS = 1000
"""Between two records. Runs of further tasks and queues only count towards the total."""
_REST_PER_SUBJECT = 0.05


class Run(Protocol):
    task: str
    queue: str
    waited: float
    duration: float | None


class Activity:
    """For each job it only notes a number under its task and queue. They are added up in bulk."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waits: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._successes: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._noted = 0
        self._totals: dict[Subject, Totals] = {}
        self._rests_until = 0.0

    def count_starts(self, runs: Sequence[Run]) -> None:
        waits = self._waits
        for run in runs:
            waits[run.task, run.queue].append(run.waited)
        self._noted += len(runs)
        if self._noted > _MOST_NOTED:
            self._add_up()

    def count_successes(self, runs: Sequence[Run]) -> None:
        successes = self._successes
        for run in runs:
            successes[run.task, run.queue].append(run.duration or 0)

    def count_outcome(
        self, task: str, queue: str, duration: float | None, state: str, has_error: bool
    ) -> None:
        """Any but a plain success, also of a dead process's job."""
        if state == "finished":
            self._successes[task, queue].append(duration or 0)
            return
        for totals in self._totals_of(task, queue):
            totals.settled += 1
            totals.errored += has_error

    async def record_if_due(self) -> None:
        """The more rows that takes, the less often it is."""
        if time.monotonic() >= self._rests_until:
            await self.record()

    async def record(self) -> None:
        self._add_up()
        totals, self._totals = self._totals, {}
        self._rests_until = time.monotonic() + _REST_PER_SUBJECT * len(totals)
        if totals and not await activity.record(self._database, totals):
            for subject, unrecorded in totals.items():
                self._totals_for(subject).add(unrecorded)

    def _add_up(self) -> None:
        waits_by_task: dict[str, list[float]] = defaultdict(list)
        run_times_by_task: dict[str, list[float]] = defaultdict(list)
        for (task, queue), waits in self._waits.items():
            waits_by_task[task] += waits
            seconds = sum(waits)
            for totals in self._totals_of(task, queue):
                totals.started += len(waits)
                totals.seconds_waited += seconds
        for (task, queue), run_times in self._successes.items():
            run_times_by_task[task] += run_times
            for totals in self._totals_of(task, queue):
                totals.finished += len(run_times)
                totals.settled += len(run_times)
        for task, waits in waits_by_task.items():
            self._totals_for(("task", task)).waits.note(waits)
        for task, run_times in run_times_by_task.items():
            self._totals_for(("task", task)).run_times.note(run_times)
        self._waits.clear()
        self._successes.clear()
        self._noted = 0

    def _totals_of(self, task: str, queue: str) -> list[Totals]:
        return [self._totals_for(each) for each in (ALL, ("task", task), ("queue", queue))]

    def _totals_for(self, subject: Subject) -> Totals:
        if (totals := self._totals.get(subject)) is None:
            totals = Totals()
            if len(self._totals) < _MOST_SUBJECTS:
                self._totals[subject] = totals
        return totals
