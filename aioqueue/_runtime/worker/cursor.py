"""Where a worker's claims resume.

Claimed rows stay in the index, dead, until no snapshot can see them, and they gather at its head.
Once those are costly to cross, a claim starts where the last one found its first job, at each
priority, and only now and then sweeps from the head for what turned up behind it: a retry, or a
late commit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from aioqueue._core import clock
from aioqueue._core.settings import QueueRange
from aioqueue._store.exchanges import Answer, Scan

_FIRST, _LAST = -(2**31), 2**31 - 1
_MOST_STRETCHES = 16
_SWEEP_SPACING = 20
"""Times what a sweep costs beyond resuming, which so stays about a twentieth of the time."""
_LONGEST_SPACING = 5.0
_FREE_SWEEP = 0.0002
"""The seconds that a search takes even with no dead row in its way."""
_FADING = 0.98
"""By this, each sweep lowers what resuming is thought to cost, so that it is tried again."""


class _Stretch(NamedTuple):
    """A part of the order that holds nothing for the worker: from the start of one priority to a
    job at the same or a later one.
    """

    first_priority: int
    last_priority: int
    last_id: int


class _Cost:
    """The lesser of the last two searches, since one may have met a busy server."""

    seconds = _last = 0.0

    def note(self, seconds: float) -> None:
        self.seconds, self._last = min(seconds, self._last), seconds


class Cursor:
    def __init__(self, ranges: Sequence[QueueRange]) -> None:
        self.next_sweep_at = 0.0
        self.owes_sweep = False
        """Whether a job may lie behind the marks: there has been a signal or a backlog since."""
        self._passed: dict[tuple[str, str], list[_Stretch]] = {queues: [] for queues in ranges}
        self._sweep = [Scan(*queues, _FIRST, 0, _LAST) for queues in ranges]
        self._swept_at = 0.0
        self._spacing = 0.0
        self._sweep_cost, self._resuming_cost = _Cost(), _Cost()

    def scans(self, now: float) -> list[Scan]:
        if now >= self.next_sweep_at:
            self.next_sweep_at = now + self._spacing  # until this one's cost is known
            self.owes_sweep = False
            return self._sweep
        scans = []
        for queues, stretches in self._passed.items():
            after = _FIRST, 0
            for first_priority, last_priority, last_id in stretches:
                if first_priority > _FIRST:
                    scans.append(Scan(*queues, *after, first_priority - 1))
                after = last_priority, last_id
            scans.append(Scan(*queues, *after, _LAST))
        return scans

    def advance(self, scans: Sequence[Scan], sent_at: float, answer: Answer) -> None:
        if scans is self._sweep:
            self._plan_sweep(answer.search_seconds)
        else:
            self._resuming_cost.note(answer.search_seconds)
            if sent_at < self._swept_at:
                return  # it would move the marks past what the sweep has found

        for mark in orjson.loads(answer.marks):
            scan = scans[mark["scan"] - 1]
            queues = scan.first_queue, scan.last_queue
            self._passed[queues] = _marked(self._passed[queues], mark["priority"], mark["job_id"])

    def _plan_sweep(self, search_seconds: float) -> None:
        """While a sweep costs no more than resuming does, every claim is one."""
        self._sweep_cost.note(search_seconds)
        self._resuming_cost.seconds *= _FADING
        extra = self._sweep_cost.seconds - max(self._resuming_cost.seconds, _FREE_SWEEP)
        self._spacing = min(max(extra * _SWEEP_SPACING, 0), _LONGEST_SPACING)
        self._swept_at = clock.monotonic()
        self.next_sweep_at = self._swept_at + self._spacing


def _marked(stretches: list[_Stretch], priority: int, job_id: int) -> list[_Stretch]:
    """A stretch that holds the priority is cut in two at the mark."""
    earlier, later, first_priority = [], [], priority
    for stretch in stretches:
        if stretch.last_priority < priority:
            earlier.append(stretch)
            continue
        first_priority = min(first_priority, stretch.first_priority)
        if stretch.last_priority > priority:
            later.append(stretch._replace(first_priority=max(stretch.first_priority, priority + 1)))
    marked = [*earlier, _Stretch(first_priority, priority, job_id), *later]
    if len(marked) > _MOST_STRETCHES:
        # Only sweeps look between these two from now on. The most urgent priorities keep their own.
        middle = _MOST_STRETCHES // 2
        left, right = marked[middle : middle + 2]
        marked[middle : middle + 2] = [right._replace(first_priority=left.first_priority)]
    return marked
