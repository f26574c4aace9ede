"""Runs a test's scheduled jobs without their waits, in the order in which they would fall due."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

_SAME_MOMENT = timedelta(seconds=0.1)
"""Jobs that one loop enqueued with one delay are due milliseconds apart, and run together."""
_LONGEST_ORDERED_CHAIN = 100
"""Past it, all waits end at once. A job that polls may be waiting for one that is days away."""
_LONGEST_CHAIN = 200

Wait = tuple[int, datetime]
"""A job's id, and when the database has it due."""


class _Timer(NamedTuple):
    due_at: datetime
    """On the skipping clock."""
    chain: int
    """How many waits in a row have led to this one, itself included."""


class FastForward:
    """A clock that runs ahead of the database's by the waits that have been skipped."""

    def __init__(self) -> None:
        self._ahead = timedelta()
        self._chain = 0
        self._timers: dict[Wait, _Timer] = {}

    @property
    def is_endless(self) -> bool:
        return self._chain > _LONGEST_CHAIN

    def skip_to_next(self, waits: Sequence[Wait], now: datetime) -> list[int]:
        """Moves on to the end of the earliest wait, and returns the jobs that are then due."""
        self._timers = {
            wait: self._timers.get(wait) or _Timer(self._shifted(wait[1]), self._chain + 1)
            for wait in waits
        }
        due = self._timers
        first = min(timer.due_at for timer in due.values())
        if self._chain < _LONGEST_ORDERED_CHAIN:
            due = {
                wait: timer for wait, timer in due.items() if timer.due_at - first <= _SAME_MOMENT
            }
        self._ahead = max(self._ahead, first - now)
        self._chain = max(timer.chain for timer in due.values())
        return [job_id for job_id, _ in due]

    def _shifted(self, moment: datetime) -> datetime:
        return moment + min(self._ahead, datetime.max.replace(tzinfo=moment.tzinfo) - moment)
