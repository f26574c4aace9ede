"""Interrupts the jobs that hold a limit's slot before others can give this process up for dead."""

import asyncio
import time
from collections.abc import Sequence

from aioqueue._core.logs import log
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import Execution, Interruption
from aioqueue._runtime.worker.role import WorkerRole

_CHECKS_PER_HEARTBEAT = 8
_CHECKS_TO_CATCH_UP = 6
"""After a freeze the heartbeat is late through no fault of the network, so it gets a chance."""


class Fence:
    """Goes by a timer, since a statement on a silent network takes too long to fail."""

    def __init__(self, process: Process, workers: Sequence[WorkerRole]) -> None:
        self._process = process
        self._workers = workers
        self._settings = process.client.settings
        self._limited = process.declarations.limited_tasks()
        self._interrupted: dict[Execution, int] = {}
        """Each with the process id that it was claimed under."""
        self._late_checks = 0
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        if self._limited and self._workers:
            self._check()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def taken_for_crashed(self) -> dict[int, list[int]]:
        """The ids of the interrupted jobs that have ended, by the pruned id that held them."""
        jobs: dict[int, list[int]] = {}
        for execution, process_id in self._interrupted.items():
            if process_id != self._process.id and not execution.is_running:
                jobs.setdefault(process_id, []).append(execution.id)
        return jobs

    def forget(self, process_id: int, job_ids: set[int]) -> None:
        self._interrupted = {
            execution: holder
            for execution, holder in self._interrupted.items()
            if holder != process_id or execution.id not in job_ids
        }

    def _check(self) -> None:
        process, interval = self._process, self._settings.heartbeat_interval
        self._timer = asyncio.get_running_loop().call_later(
            interval / _CHECKS_PER_HEARTBEAT, self._check
        )
        silence = time.monotonic() - process.last_beat_at
        self._late_checks = self._late_checks + 1 if silence > 1.5 * interval else 0
        if silence > self._settings.prune_after and self._late_checks > _CHECKS_TO_CATCH_UP:
            process.is_cut_off = True
            self._interrupt_limited_jobs()
        elif process.is_cut_off:
            process.is_cut_off = False
            process.client.notifier.deliver(("queues",))
        elif self._interrupted:
            self._forget_settled()

    def _interrupt_limited_jobs(self) -> None:
        for worker in self._workers:
            for execution in worker.running:
                if execution.task in self._limited and execution.interruption is None:
                    log.warning(
                        "cut off from the database; interrupting a job that holds a limit's slot",
                        job_id=execution.id,
                        task=execution.task,
                    )
                    execution.interrupt(Interruption.CUT_OFF)
                    self._interrupted[execution] = self._process.id

    def _forget_settled(self) -> None:
        held = {claim for worker in self._workers for claim in worker.claims()}
        self._interrupted = {
            execution: holder
            for execution, holder in self._interrupted.items()
            if holder != self._process.id or (execution.id, execution.claim) in held
        }
