"""A parent's handle on one child process."""

import asyncio
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Self

from aioqueue._core.records import Health
from aioqueue._processes import channel
from aioqueue._processes.plan import Farewell, Order, Plan, Report

_LONGEST_MESSAGE = 2**24


class Child:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self.pid = process.pid
        self.started_at = time.monotonic()
        self.report = Report(Health(live=True, ready=False, problems=["starting"]))
        self.farewell: Farewell | None = None
        self.silent_for = 0.0
        self.needs_successor = asyncio.Event()
        self._process = process
        self._writer = writer
        self._listener = asyncio.create_task(self._listen(reader))
        self._given: set[Order] = set()
        self._killed_for: str | None = None

    @classmethod
    async def start(cls, plan: Plan) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", plan.child_module),
                stdin=theirs.fileno(),
                cwd=plan.directory,
                # A terminal signals a whole group, so the child would hear each Ctrl-C twice.
                start_new_session=True,
            )
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=_LONGEST_MESSAGE)
        writer.write(channel.encode(plan))
        return cls(process, reader, writer)

    @property
    def fate(self) -> str:
        """How it ended, as the rest of a sentence."""
        code = self._process.returncode or 0
        if self._killed_for:
            return f"was killed, because {self._killed_for}"
        if code < 0:
            return f"was ended by signal {-code} ({signal.strsignal(-code)})"
        return f"exited with status {code}"

    @property
    def has_crashed(self) -> bool:
        """As opposed to having stopped, or having been killed from outside."""
        is_killed = self._process.returncode == -signal.SIGKILL and not self._killed_for
        return not (self.farewell or is_killed)

    def order(self, order: Order) -> None:
        """Each is sent once; "report" again when it has been answered."""
        if order not in self._given and not self._writer.is_closing():
            self._given.add(order)
            self._writer.write(channel.encode(order))

    def kill(self, reason: str) -> None:
        self._killed_for = self._killed_for or reason
        self._kill_group()

    async def wait(self) -> int:
        code = await self._process.wait()
        await asyncio.wait([self._listener], timeout=1)  # a fork of it may hold the socket open
        self._listener.cancel()
        self._writer.close()
        if self.farewell is None:
            self._kill_group()  # what its jobs started must not run on beside their retries
        return code

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of zombies
            os.killpg(self.pid, signal.SIGKILL)

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while (line := await reader.readline()).endswith(b"\n"):
                message = channel.decode(line)
                if isinstance(message, Farewell):
                    self.farewell = message
                    continue
                self.report, self.silent_for = message, 0
                self._given.discard("report")
                if message.is_retiring:
                    self.needs_successor.set()
