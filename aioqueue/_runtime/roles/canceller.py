"""Interrupts the running jobs that someone has cancelled."""

from collections.abc import Sequence

from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._runtime.worker.execution import Interruption
from aioqueue._runtime.worker.role import WorkerRole
from aioqueue._store import claims


class Canceller(Role):
    name = "canceller"

    def __init__(self, process: Process, workers: Sequence[WorkerRole]) -> None:
        super().__init__(process)
        self._workers = workers

    async def poll(self) -> float:
        if any(worker.running for worker in self._workers):
            cancelled = await claims.cancelling(self.database, self.process.id)
            for worker in self._workers if cancelled else ():
                for execution in worker.running:
                    if execution.id in cancelled:
                        execution.interrupt(Interruption.CANCEL)
        return 0.4
