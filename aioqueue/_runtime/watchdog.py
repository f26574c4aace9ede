"""A thread that stands in for the heartbeat while a job blocks the event loop, and names it."""

import asyncio
import sys
import threading
import time
import traceback
from contextlib import suppress
from types import FrameType

from aioqueue._core.logs import log
from aioqueue._core.text import printable
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import Execution
from aioqueue._runtime.worker.runners.runner import Runner
from aioqueue._store.connection.database import Database
from aioqueue.events import LoopStalled

_RUNNING = Runner.run.__code__, Runner._perform.__code__  # noqa: SLF001


class Watchdog:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._settings = process.client.settings
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._stopped = threading.Event()
        self._asked_at: float | None = None
        self._culprit: tuple[int | None, str | None, str] | None = None
        # A daemon, as it may be stuck on a silent socket when the process wants to exit.
        threading.Thread(target=self._watch, name="aioqueue-watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    @property
    def stalled_for(self) -> float:
        asked_at = self._asked_at
        return 0 if asked_at is None else time.monotonic() - asked_at

    def _watch(self) -> None:
        interval = self._settings.heartbeat_interval
        while not self._stopped.wait(interval / 4) and not self._loop.is_closed():
            if self._asked_at is None:
                self._asked_at = time.monotonic()
                self._loop.call_soon_threadsafe(self._answer)
            elif self.stalled_for > interval / 2 and self._culprit is None:
                self._name_culprit()
            if self._process.id and time.monotonic() - self._process.last_beat_at > 1.5 * interval:
                with suppress(Exception):  # the heartbeat role meets the same, and reports it
                    asyncio.run(self._beat())

    def _answer(self) -> None:
        """Runs on the loop."""
        seconds, self._asked_at = self.stalled_for, None
        culprit, self._culprit = self._culprit, None
        if culprit:
            self._process.hooks.emit(LoopStalled(seconds, *culprit))

    def _name_culprit(self) -> None:
        frame = sys._current_frames().get(self._loop_thread)
        stack = printable("".join(traceback.format_stack(frame, limit=8)))
        execution = _execution_in(frame)
        job_id, task = (execution.id, execution.task) if execution else (None, None)
        self._culprit = (job_id, task, stack)
        log.warning("the event loop is blocked", job_id=job_id, task=task, stack=stack)

    async def _beat(self) -> None:
        """On a connection of its own, since the pool belongs to the blocked loop."""
        connector = self._process.client.database.connector
        database = Database(connector, self._settings.schema, 1, self._settings.prune_after / 2)
        try:
            await self._process.beat(database, self.stalled_for)
        finally:
            await database.close()


def _execution_in(frame: FrameType | None) -> Execution | None:
    while frame and frame.f_code not in _RUNNING:
        frame = frame.f_back
    return frame.f_locals["execution"] if frame else None
