"""Finds the ready jobs whose task no live process knows. Claims pass over those."""

from aioqueue import events
from aioqueue._core.errors import UnknownTaskError
from aioqueue._core.logs import log
from aioqueue._core.text import printable
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._store import claims
from aioqueue._store.connection.database import Row

_RUNS_PER_STEP = 5000
_MOST_WARNINGS = 1000


class UnknownTasks:
    """Goes round the ready jobs of this process's queues, some at each step."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._settings = process.client.settings
        self._last = claims.UnknownJobs()
        self._warned_of: set[str] = set()

    async def claim_abandoned(self) -> list[Row]:
        """Claims those that have waited for `unknown_task_timeout`."""
        process, database = self._process, self._process.client.database
        serial = process.next_serial()
        found = await claims.claim_unknown_jobs(
            database,
            process.id,
            serial,
            [queues for worker in self._settings.workers for queues in worker.ranges],
            self._settings.unknown_task_timeout,
            _RUNS_PER_STEP,
            self._last,
        )
        for task in found.tasks:
            self._warn_once_of(task)
        if not found.has_claimed:
            self._last = found
            return []
        return [
            claim
            for claim in await claims.of_process(database, process.id)
            if claim["claim"] == serial
        ]

    def failure(self, claim: Row) -> Outcome:
        name, timeout = printable(claim["task"]), self._settings.unknown_task_timeout
        message = f"No worker with a task named {name!r} appeared within {timeout:g} seconds"
        return Outcome(events.JobFailed, UnknownTaskError(message))

    def _warn_once_of(self, task: str) -> None:
        if task not in self._warned_of and len(self._warned_of) < _MOST_WARNINGS:
            self._warned_of.add(task)
            log.warning(
                "no worker knows a task; its jobs wait for one that does", task=printable(task)
            )
