"""Where a worker's claims resume.

Claimed rows stay in the index, dead, until no snapshot can see them, and they gather at its head.
So a claim starts after the last job taken at each priority, and only now and then sweeps from
the head for what turned up behind it: a retry, or a transaction that committed late.
"""

import time
from collections.abc import Sequence

from aioqueue._store.database import Row
from aioqueue._store.executions import ID, PATTERN, PRIORITY, Scan

_FIRST, _LAST = -(2**31), 2**31 - 1
_MOST_MARKS = 6
_SWEEP_SPACING = 20
"""In sweeps' durations: they take about a twentieth of the time, however costly they get."""
_LONGEST_SPACING = 2.0


class Cursor:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.next_sweep_at = 0.0
        self._marks: dict[str, dict[int, int]] = {pattern: {} for pattern in patterns}
        self._sweep = [(pattern, _FIRST, 0, _LAST) for pattern in patterns]
        self._swept_at = 0.0
        self._last_duration = 0.0

    def scans(self, now: float) -> list[Scan]:
        if now >= self.next_sweep_at:
            self.next_sweep_at = now + 0.1  # until this one's cost is known
            return self._sweep
        scans = []
        for pattern, marks in self._marks.items():
            start = (_FIRST, 0)
            for mark in sorted(marks.items()):
                if mark[0] > _FIRST:
                    scans.append((pattern, *start, mark[0] - 1))
                start = mark
            scans.append((pattern, *start, _LAST))
        return scans

    def is_sweep(self, scans: list[Scan]) -> bool:
        return scans is self._sweep

    def advance(self, scans: list[Scan], sent_at: float, rows: Sequence[Row]) -> None:
        if self.is_sweep(scans):
            self._swept_at = now = time.monotonic()
            # The lesser of two, since one may have been slow only because the loop was busy.
            cost, self._last_duration = min(now - sent_at, self._last_duration), now - sent_at
            self.next_sweep_at = now + min(cost * _SWEEP_SPACING, _LONGEST_SPACING)
        elif sent_at < self._swept_at:
            return  # it would move the marks past what the sweep has found

        # Rows come in order, so mostly the last one says it all.
        is_uniform = rows and all(rows[0][key] == rows[-1][key] for key in (PATTERN, PRIORITY))
        for row in rows[-1:] if is_uniform else rows:
            marks = self._marks[row[PATTERN]]
            if row[PRIORITY] not in marks and len(marks) == _MOST_MARKS:
                del marks[next(iter(marks))]
            marks[row[PRIORITY]] = row[ID]
