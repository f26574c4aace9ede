"""The jobs that are still running after their timeout."""

import time

from aioqueue._core.logs import log
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import Execution

CLEAN_UP_TIME = 3.0
"""What an interrupted job gets to end in."""


class Overdue:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._since: dict[Execution, float] = {}

    def add(self, execution: Execution) -> None:
        execution.time_out()
        log.warning("a job has run past its timeout", job_id=execution.id, task=execution.task)
        self._since[execution] = time.monotonic()
        self._process.overdue_jobs.add(execution.id)
        if self._process.stopping:  # it may be killed before the next heartbeat
            self._process.client.notifier.deliver(("heartbeat",))

    def discard(self, execution: Execution) -> None:
        if self._since.pop(execution, None):
            self._process.overdue_jobs.discard(execution.id)

    @property
    def hung(self) -> int:
        """How many have had their time to clean up. Safe in any thread."""
        latest = time.monotonic() - CLEAN_UP_TIME
        return sum(since < latest for since in list(self._since.values()))
