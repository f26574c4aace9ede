"""What the live processes can do between them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from aioqueue._core.records import ProcessInfo
from aioqueue._core.settings import Worker


@dataclass(frozen=True)
class Fleet:
    processes: Sequence[ProcessInfo]
    silent: Sequence[ProcessInfo] = ()
    """Those whose heartbeat is overdue. With no other process left, nobody prunes them."""

    @classmethod
    def of(cls, registered: Sequence[ProcessInfo]) -> Fleet:
        silent = [process for process in registered if process.overdue]
        return cls([process for process in registered if not process.overdue], silent)

    def has(self, role: str) -> bool:
        return any(role in process.roles for process in self.processes)

    def serving(self, queue: str) -> Fleet:
        # Most processes have the same list, which may be long.
        lists = {tuple(process.queues) for process in self.processes if process.queues}
        matching = {queues for queues in lists if Worker(queues).serves(queue)}
        return Fleet([process for process in self.processes if tuple(process.queues) in matching])

    def by_queues(self) -> dict[str, Fleet]:
        """Free slots are no help to a queue that they do not serve, so they are not added up."""
        groups = defaultdict(list)
        for process in self.processes:
            if process.concurrency:
                groups[", ".join(process.queues)].append(process)
        return {queues: Fleet(processes) for queues, processes in sorted(groups.items())}

    @property
    def slots(self) -> int:
        return sum(process.concurrency for process in self.processes)

    @property
    def running(self) -> int:
        return sum(process.running for process in self.processes)
