"""The processes of a run. Each reaches the database through a proxy of its own."""

import asyncio
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field

from tests.support import ledger
from tests.support.programs import ROOT
from tests.support.proxy import Proxy

_RUN = "-m", "aioqueue", "run", "tests.chaos.app:jobs"


@dataclass
class Member:
    name: str
    proxy: Proxy
    is_pooled: bool
    arguments: tuple
    directory: os.PathLike
    lives: list[subprocess.Popen] = field(default_factory=list)

    @property
    def process(self):
        return self.lives[-1]

    def start(self):
        environment = {"AIOQUEUE_DSN": self.proxy.dsn("postgres"), ledger.VARIABLE: self.directory}
        with (self.directory / f"{self.name}.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, *map(str, self.arguments)],
                cwd=ROOT,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.lives.append(process)

    @property
    def has_exited(self):
        return self.process.poll() is not None

    async def until_in_mid_job(self, task, patience):
        """Returns when the worker has just started a job of `task`, or after `patience` seconds."""
        path = self.directory / f"{self.process.pid}.ledger"
        path.touch()
        deadline = time.monotonic() + patience
        with path.open("rb") as entries:
            entries.seek(0, os.SEEK_END)
            while f'"{task}"'.encode() not in entries.read() and time.monotonic() < deadline:
                await asyncio.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Fleet:
    def __init__(self, database, directory, stack):
        self.workers, self.producers = [], []
        self._database, self._directory, self._stack = database, directory, stack

    @property
    def members(self):
        return self.workers + self.producers

    @property
    def mortal_workers(self):
        """The first worker lasts the whole run, so that a leak has time to show."""
        return self.workers[1:]

    async def add_worker(self, *, is_pooled):
        all_but_poison = () if self.workers else ("--queues", "default,b")
        await self._add(self.workers, "worker", is_pooled, *_RUN, *all_but_poison)

    async def add_producer(self, *arguments, is_pooled):
        program = "-m", "tests.chaos.producer"
        await self._add(self.producers, "producer", is_pooled, *program, *arguments)

    async def supervise(self):
        """Restarts workers, as systemd would."""
        while True:
            for worker in self.mortal_workers:
                if worker.has_exited:
                    worker.start()
            await asyncio.sleep(0.05)

    async def _add(self, group, kind, is_pooled, *arguments):
        proxy = await self._database.route(is_pooled)
        member = Member(f"{kind}-{len(group)}", proxy, is_pooled, arguments, self._directory)
        member.start()
        self._stack.callback(member.kill)
        group.append(member)
