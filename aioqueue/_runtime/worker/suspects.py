"""Runs the jobs that were there when a process died apart from each other."""

import time
from collections.abc import Iterable

from aioqueue._runtime.worker.execution import Execution

_PATIENCE = 5.0
"""A suspect that has run for this long is no longer waited for by those with one crash behind
them. If the one to blame is among those, they all have two, and then run strictly one by one."""


class Suspects:
    """One for a process, since any of its jobs can kill it."""

    def __init__(self) -> None:
        self._since: dict[Execution, float] = {}
        self._is_being_claimed = False

    def reserve(self) -> bool:
        """Whether a claim may take one. If so, it must call `release` afterwards."""
        if self._since or self._is_being_claimed:
            return False
        self._is_being_claimed = True
        return True

    def release(self) -> None:
        self._is_being_claimed = False

    @property
    def admits_new_ones(self) -> bool:
        return (
            bool(self._since)
            and time.monotonic() - min(self._since.values()) > _PATIENCE
            and all(execution.details["crashes"] == 1 for execution in self._since)
        )

    def note_claimed(self, executions: Iterable[Execution]) -> None:
        for execution in executions:
            if execution.details.get("crashes"):
                self._since[execution] = time.monotonic()

    def note_settled(self, executions: Iterable[Execution]) -> None:
        if self._since:
            for execution in executions:
                self._since.pop(execution, None)
