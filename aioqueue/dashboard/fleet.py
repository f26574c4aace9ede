"""What the registered processes can do between them."""

from dataclasses import dataclass

from aioqueue._core.records import ProcessInfo
from aioqueue._core.settings import Worker


@dataclass(frozen=True)
class Fleet:
    processes: list[ProcessInfo]

    def has(self, role: str) -> bool:
        return any(role in process.roles for process in self.processes)

    def serving(self, queue: str) -> "Fleet":
        # Most processes have the same list, which may be long.
        lists = {tuple(process.queues) for process in self.processes if process.queues}
        matching = {queues for queues in lists if Worker(queues).serves(queue)}
        return Fleet([process for process in self.processes if tuple(process.queues) in matching])

    @property
    def slots(self) -> int:
        return sum(process.concurrency for process in self.processes)

    @property
    def running(self) -> int:
        return sum(process.running for process in self.processes)
