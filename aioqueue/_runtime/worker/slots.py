"""A lane's share of a worker's concurrency, and the jobs that take it up."""

from collections.abc import Iterator
from itertools import chain

from aioqueue._client.wakeup import Wakeup
from aioqueue._core import clock
from aioqueue._runtime.worker.execution import Execution


class Slots:
    """A job keeps its slot until its outcome has been committed."""

    def __init__(self, size: int, wakeup: Wakeup) -> None:
        self.size = size
        self.running: set[Execution] = set()
        self.started: list[Execution] = []
        """Running jobs whose rates have yet to hear of their start."""
        self.ended: list[Execution] = []
        """In the order in which they will be settled."""
        self.first_end_at = 0.0
        self._wakeup = wakeup

    def __iter__(self) -> Iterator[Execution]:
        return chain(self.running, self.ended)

    @property
    def free(self) -> int:
        return self.size - len(self.running) - len(self.ended)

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
