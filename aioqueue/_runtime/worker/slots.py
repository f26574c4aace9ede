"""A worker's concurrency, and the jobs that take it up in each of its lanes."""

from collections.abc import Iterator
from itertools import chain

from aioqueue._client.wakeup import Wakeup
from aioqueue._core import clock
from aioqueue._runtime.worker.execution import Execution


class Slots:
    """Those of one lane. A job keeps its slot until its outcome has been committed."""

    def __init__(self, wakeup: Wakeup) -> None:
        self.running: set[Execution] = set()
        self.started: list[Execution] = []
        """Running jobs whose rates have yet to hear of their start."""
        self.cooldown_told_at = 0.0
        """When a dispatcher was last woken for such a start."""
        self.ended: list[Execution] = []
        """In the order in which they will be settled."""
        self.followers: set[Execution] = set()
        """Those of the running and ended jobs that share the slot of their chunk's leader."""
        self.first_end_at = 0.0
        self.reserved = 0
        """Free ones that the exchange under way may fill."""
        self._wakeup = wakeup

    def __iter__(self) -> Iterator[Execution]:
        return chain(self.running, self.ended)

    @property
    def taken(self) -> int:
        return len(self.running) + len(self.ended) + self.reserved - len(self.followers)

    def note_start(self, execution: Execution) -> None:
        if not self.started:
            self._wakeup.set()
        self.started.append(execution)

    def note_end(self, execution: Execution) -> None:
        self.running.remove(execution)
        if not self.ended:
            self.first_end_at = clock.monotonic()
            self._wakeup.set()
        self.ended.append(execution)


class Capacity:
    """Shares the slots out between two lanes.

    Quick jobs are split evenly, so that Python runs one half while PostgreSQL claims the other.
    Jobs that outlast a round trip all go to the first lane, which then settles more at a time.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._lanes: list[Slots] = []
        self._are_jobs_slow = False

    def add_lane(self, wakeup: Wakeup) -> Slots:
        self._lanes.append(Slots(wakeup))
        return self._lanes[-1]

    def room(self, slots: Slots, settling: int = 0) -> int:
        """How many jobs a lane may claim while it settles this many."""
        share = 0 if self._are_jobs_slow else self._concurrency // 2
        if slots is self._lanes[0]:
            share = self._concurrency - share
        free = self._concurrency - sum([lane.taken for lane in self._lanes])
        return max(min(free, share - slots.taken) + settling, 0)

    def reserve(self, slots: Slots, settling: int, most: int) -> int:
        """Returns how many jobs the lane's next exchange is to claim."""
        if slots is self._lanes[0]:
            self._are_jobs_slow = len(slots.running) > len(slots.ended)
        wanted = min(self.room(slots, settling), most)
        slots.reserved = max(wanted - settling, 0)
        return wanted
