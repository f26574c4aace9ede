"""Counts what a process does with jobs, for the dashboard's charts."""

from collections.abc import Sequence
from typing import Protocol

from aioqueue._store import activity
from aioqueue._store.activity import Totals
from aioqueue._store.connection.database import Database


class Run(Protocol):
    task: str
    queue: str
    waited: float
    duration: float | None


class Activity:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._totals = Totals()

    def count_starts(self, runs: Sequence[Run]) -> None:
        self._totals.started += len(runs)
        self._totals.seconds_waited += sum([run.waited for run in runs])

    def count_successes(self, runs: Sequence[Run]) -> None:
        self._totals.finished += len(runs)

    def count_outcome(
        self, task: str, queue: str, duration: float | None, state: str, has_error: bool
    ) -> None:
        """Any but a plain success, also of a dead process's job."""
        self._totals.errored += has_error

    async def record(self, process_id: int) -> None:
        totals, self._totals = self._totals, Totals()
        if totals != Totals():
            await activity.record(self._database, process_id, totals)
