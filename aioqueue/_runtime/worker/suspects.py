"""Runs the jobs that have been in two crashes in a row apart from each other."""

from collections.abc import Iterable

from aioqueue._runtime.worker.execution import Execution


class Suspects:
    """One for a process, since any of its jobs can kill it."""

    def __init__(self) -> None:
        self._held: set[Execution] = set()
        self._is_being_claimed = False

    def reserve(self) -> bool:
        """Whether a claim may take one. If so, it must call `release` afterwards."""
        if self._held or self._is_being_claimed:
            return False
        self._is_being_claimed = True
        return True

    def release(self) -> None:
        self._is_being_claimed = False

    def note_claimed(self, executions: Iterable[Execution]) -> None:
        self._held.update(job for job in executions if (job.details.get("crashes") or 0) > 1)

    def note_settled(self, executions: Iterable[Execution]) -> None:
        if self._held:
            self._held.difference_update(executions)
