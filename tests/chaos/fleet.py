"""The processes of a run. Each reaches the server through a proxy of its own."""

import asyncio
import os
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.support import ledger
from tests.support.programs import ROOT
from tests.support.proxy import Proxy

CALM = "calm"
"""A file of this name tells the producers that the faults are over."""


@dataclass
class Member:
    name: str
    proxy: Proxy
    arguments: tuple
    directory: os.PathLike
    process: subprocess.Popen | None = None

    def start(self):
        environment = {"AIOQUEUE_DSN": self.proxy.dsn("postgres"), ledger.VARIABLE: self.directory}
        with (self.directory / f"{self.name}.log").open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, *map(str, self.arguments)],
                cwd=ROOT,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def has_exited(self):
        return self.process.poll() is not None

    async def until_in_mid_job(self, patience):
        """Returns when the worker has just started a long job, or after `patience` seconds."""
        path = self.directory / f"{self.process.pid}.ledger"
        path.touch()
        deadline = time.monotonic() + patience
        with path.open("rb") as entries:
            entries.seek(0, os.SEEK_END)
            while b'"lingering"' not in entries.read() and time.monotonic() < deadline:
                await asyncio.sleep(0.05)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Fleet:
    def __init__(self, server, directory, stack):
        self.workers, self.producers = [], []
        self._server, self._directory, self._stack = server, directory, stack

    @property
    def mortal_workers(self):
        """The first worker lasts the whole run, so that a leak has time to show."""
        return self.workers[1:]

    async def add_worker(self):
        await self._add(self.workers, "worker", "-m", "aioqueue", "run", "tests.chaos.app:jobs")

    async def add_producer(self, *arguments):
        await self._add(self.producers, "producer", "-m", "tests.chaos.producer", *arguments)

    async def _add(self, group, kind, *arguments):
        proxy = await self._stack.enter_async_context(Proxy(self._server.port))
        member = Member(f"{kind}-{len(group)}", proxy, arguments, self._directory)
        self._stack.callback(member.kill)
        member.start()
        group.append(member)
