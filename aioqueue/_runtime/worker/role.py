"""A worker: two lanes that share its slots, so Python and PostgreSQL work side by side."""

from collections.abc import Collection

from aioqueue._core.settings import Worker
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.claiming import Claiming
from aioqueue._runtime.worker.execution import Execution, Interruption
from aioqueue._runtime.worker.lane import Lane
from aioqueue._runtime.worker.overdue import Overdue
from aioqueue._runtime.worker.runners.starter import Runners
from aioqueue._runtime.worker.slots import Capacity
from aioqueue._runtime.worker.suspects import Suspects


class WorkerRole:
    def __init__(self, process: Process, worker: Worker, suspects: Suspects) -> None:
        self.ranges = worker.ranges
        self.overdue = Overdue(process)
        self._worker = worker
        self._claiming = Claiming(process, worker, suspects)
        self._runners = runners = Runners(process, worker.concurrency, self.overdue)
        capacity = Capacity(worker.concurrency)
        self.lanes = [
            Lane(process, capacity, self._claiming, runners, suspects, self._wake_lanes)
            for _ in range(min(worker.concurrency, 2))
        ]
        process.on_leave.append(lambda: self.interrupt_all(Interruption.PRUNED))

    @property
    def running(self) -> list[Execution]:
        return [execution for lane in self.lanes for execution in list(lane.slots.running)]

    @property
    def is_settled(self) -> bool:
        """Whether the database has heard of every job that is no longer running."""
        return all(lane.serial is None and not lane.slots.ended for lane in self.lanes)

    @property
    def is_hung(self) -> bool:
        return self.overdue.hung >= self._worker.concurrency

    @property
    def found_nothing(self) -> bool:
        return self._claiming.found_nothing

    def claims(self) -> set[tuple[int, int]]:
        """The job and serial of each claim that this worker has yet to see settled."""
        return {(execution.id, execution.claim) for lane in self.lanes for execution in lane.slots}

    def notice(self, topics: Collection[str]) -> None:
        for topic in topics:
            if topic == "queues" or (topic.startswith("queue:") and self._worker.serves(topic[6:])):
                self._claiming.hasten()
                self._wake_lanes()
                return

    def allow_claims(self, is_allowed: bool) -> None:
        self._claiming.is_allowed = is_allowed
        for lane in self.lanes:
            lane.wake()

    def interrupt_all(self, reason: Interruption) -> None:
        for execution in self.running:
            execution.interrupt(reason)

    def close(self) -> None:
        self._runners.close()

    def _wake_lanes(self) -> None:
        """One that is busy looks again by itself, once it has its answer."""
        for lane in self.lanes:
            if lane.serial is None and lane.may_claim:
                lane.wake()
