"""Where a worker's claims resume.

Claimed rows stay in the index, dead, until no snapshot can see them, and they gather at its head.
So a claim starts after the last job taken at each priority, and only now and then sweeps from
the head for what turned up behind it: a retry, or a transaction that committed late.
"""

import time
from collections.abc import Sequence
from functools import lru_cache

from aioqueue._core.settings import Worker
from aioqueue._store.connection.database import Row
from aioqueue._store.executions import ID, PRIORITY, QUEUE, Scan

_FIRST, _LAST = -(2**31), 2**31 - 1
_MOST_MARKS = 8
_SWEEP_SPACING = 20
"""In sweeps' durations: they take about a twentieth of the time, however costly they get."""
_LONGEST_SPACING = 2.0


class Cursor:
    def __init__(self, worker: Worker) -> None:
        self.next_sweep_at = 0.0
        self.owes_sweep = False
        """Whether a job may lie behind the marks: there has been a signal or a backlog since."""
        self._pattern_for = lru_cache(4096)(worker.pattern_for)
        self._marks: dict[tuple[str | None, int], int] = {}
        """The last id taken, by pattern and priority, with the most recent last."""
        self._sweep = [(pattern, _FIRST, 0, _LAST) for pattern in worker.queues]
        self._positions: dict[str | None, int] = {
            pattern: position for position, pattern in enumerate(worker.queues)
        }
        self._swept_at = 0.0
        self._last_duration = 0.0

    def scans(self, now: float) -> list[Scan]:
        if now >= self.next_sweep_at:
            self.next_sweep_at = now + 0.1  # until this one's cost is known
            self.owes_sweep = False
            return self._sweep
        scans = self._sweep.copy()
        # From the end, so that splitting one scan leaves the earlier ones where they are.
        marks = [
            (self._positions[pattern], priority, last)
            for (pattern, priority), last in self._marks.items()
        ]
        for position, priority, last_id in sorted(marks, reverse=True):
            pattern, _, _, last_priority = scans[position]
            before = [(pattern, _FIRST, 0, priority - 1)] if priority > _FIRST else []
            scans[position : position + 1] = [*before, (pattern, priority, last_id, last_priority)]
        return scans

    def advance(self, scans: list[Scan], sent_at: float, rows: Sequence[Row]) -> None:
        if scans is self._sweep:
            self._swept_at = now = time.monotonic()
            # The lesser of two, since one may have been slow only because the loop was busy.
            cost, self._last_duration = min(now - sent_at, self._last_duration), now - sent_at
            self.next_sweep_at = now + min(cost * _SWEEP_SPACING, _LONGEST_SPACING)
        elif sent_at < self._swept_at:
            return  # it would move the marks past what the sweep has found

        # Rows come in order, so mostly the last one says it all.
        is_uniform = rows and self._range_of(rows[0]) == self._range_of(rows[-1])
        for row in rows[-1:] if is_uniform else rows:
            key = self._range_of(row)
            self._marks.pop(key, None)
            self._marks[key] = row[ID]
            if len(self._marks) > _MOST_MARKS:
                del self._marks[next(iter(self._marks))]

    def _range_of(self, row: Row) -> tuple[str | None, int]:
        return self._pattern_for(row[QUEUE]), row[PRIORITY]
