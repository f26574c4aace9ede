"""The jobs that are still running after their timeout."""

import time
from typing import TYPE_CHECKING

from aioqueue._core.logs import log
from aioqueue._runtime.process import Process
from aioqueue._store.executions import ID, TASK

if TYPE_CHECKING:
    from aioqueue._runtime.worker.execution import Execution

CLEAN_UP_TIME = 3.0
"""What an interrupted job gets to end in."""


class Overdue:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._since: dict[Execution, float] = {}

    def add(self, execution: "Execution") -> None:
        row = execution.row
        log.warning("a job has run past its timeout", job_id=row[ID], task=row[TASK])
        self._since[execution] = time.monotonic()
        self._process.overdue_jobs.add(row[ID])
        if self._process.stopping:  # it may be killed before the next heartbeat
            self._process.client.notifier.deliver(("heartbeat",))

    def discard(self, execution: "Execution") -> None:
        if self._since.pop(execution, None):
            self._process.overdue_jobs.discard(execution.row[ID])

    @property
    def hung(self) -> int:
        """How many have had their time to clean up. Safe in any thread."""
        latest = time.monotonic() - CLEAN_UP_TIME
        return sum(since < latest for since in list(self._since.values()))
