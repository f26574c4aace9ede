"""Decides when a worker claims, and what it asks for."""

from aioqueue._core import clock
from aioqueue._core.settings import Worker
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.cursor import Cursor
from aioqueue._runtime.worker.suspects import Suspects
from aioqueue._store.exchanges import Answer, Request

_SHORTEST_RETRY = 0.001


class Claiming:
    """Shared by a worker's lanes."""

    def __init__(self, process: Process, worker: Worker, suspects: Suspects) -> None:
        self.is_allowed = True
        self.found_nothing = self.has_backlog = False
        self.due_at = 0.0
        """When to claim for free slots, if no job ends before."""
        self._process = process
        self._interval = worker.polling_interval
        self._suspects = suspects
        self._cursor = Cursor(worker.ranges)
        self._retry_after = _SHORTEST_RETRY

    @property
    def is_open(self) -> bool:
        process = self._process
        is_spent = process.jobs_started >= process.job_quota
        return self.is_allowed and not (process.stopping or process.is_cut_off or is_spent)

    def hasten(self) -> None:
        """For when there may be new jobs anywhere in the order."""
        self.due_at = 0
        self._cursor.owes_sweep = True

    def begin(self, now: float, wanted: int, most_bytes: int) -> Request:
        """`end` must follow."""
        if not wanted:
            return Request()
        self.due_at = now + self._interval
        return Request(wanted, most_bytes, self._cursor.scans(now), self._suspects.reserve())

    def end(self, request: Request, sent_at: float, answer: Answer | None) -> None:
        if request.takes_one_suspect:
            self._suspects.release()
        if answer is None:
            self.hasten()
        elif request.wanted:
            self._cursor.advance(request.scans, sent_at, answer)
            self.found_nothing = not answer.ids and not answer.has_more
            self.has_backlog = answer.has_more
            self._plan_next(answer)

    def _plan_next(self, answer: Answer) -> None:
        cursor = self._cursor
        if answer.has_more and not answer.ids:  # the next jobs were locked, or were suspects
            self.due_at = min(self.due_at, clock.monotonic() + self._retry_after)
            self._retry_after = min(2 * self._retry_after, self._interval)
            return
        self._retry_after = _SHORTEST_RETRY
        if answer.has_more:
            self.hasten()
        elif cursor.owes_sweep:
            self.due_at = min(self.due_at, cursor.next_sweep_at)
