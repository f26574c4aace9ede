"""The children that the workers of a process share."""

import asyncio
import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from aioqueue._runtime.children.child import Child

_TIME_TO_LEAVE = 5.0


class ChildPool:
    """Starts a child when a job needs one, and keeps it for later jobs."""

    def __init__(self, size: int | None, **served: object) -> None:
        """Children can call what is `served`, and its methods, by those names."""
        self.seats = asyncio.Semaphore(size or usable_cores())
        """Whoever takes a child must hold one, until that child is given back or has ended."""
        self._served = served
        self._children: set[Child] = set()
        self._idle: list[Child] = []
        self._is_closed = False

    def take(self) -> Child:
        if self._is_closed:
            raise asyncio.CancelledError
        while self._idle:
            if (child := self._idle.pop()).is_usable:
                return child
        self._children.add(child := Child(self._served))
        child.life.add_done_callback(lambda _: self._children.remove(child))
        return child

    def give_back(self, child: Child) -> None:
        self._idle.append(child)

    async def close(self) -> None:
        """Idle ones get time to close their dependencies."""
        self._is_closed = True
        for child in self._children:
            if child in self._idle:
                child.tell_to_leave()
            else:
                child.kill()
        for _ in range(2):
            if self._children:
                await asyncio.wait([each.life for each in self._children], timeout=_TIME_TO_LEAVE)
            for child in self._children:
                child.kill()


def usable_cores() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # it says "max" unless a container has a quota
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores
