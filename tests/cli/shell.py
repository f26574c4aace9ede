"""Runs the command line as a user would: in a directory, with or without a terminal."""

import asyncio
import json
import os
import pty
import re
import subprocess
import sys
import termios
import textwrap
from contextlib import suppress
from dataclasses import dataclass

import httpx
import psutil

from tests.integrations.samples import total
from tests.support.programs import ROOT, Program
from tests.support.waiting import until

APP = "tests.cli.app:jobs"


@dataclass
class Result:
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def refusal(self):
        """The message of a command that failed as it should."""
        assert self.status != 0, self
        assert "Traceback" not in self.err, self.err
        assert self.err.count("Error: ") == 1, self.err
        return self.err


class Shell:
    def __init__(self, directory, dsn):
        self.directory = directory
        self.env = {"AIOQUEUE_DSN": dsn, "PYTHONPATH": str(ROOT), "TERM": "xterm"}
        self._programs = []

    def write(self, name, source):
        (self.directory / name).write_text(textwrap.dedent(source))

    def app_with(self, source):
        """The usual app, with some more code. Returns its MODULE:ATTR."""
        self.write("custom.py", "from tests.cli.app import *\n" + textwrap.dedent(source))
        return "custom:jobs"

    async def __call__(self, *arguments, input=""):
        done = await asyncio.to_thread(
            subprocess.run,
            [sys.executable, "-m", "aioqueue", *map(str, arguments)],
            cwd=self.directory,
            env={**os.environ, **self.env},
            input=input,
            capture_output=True,
            text=True,
            timeout=100,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def start(self, *arguments, kind=None):
        program = (kind or Service)("-m", "aioqueue", *arguments, env=self.env, cwd=self.directory)
        self._programs.append(program)
        return program

    def on_terminal(self, *arguments):
        return self.start(*arguments, kind=Terminal)

    async def holder_of(self, name):
        """The pid of the job that leaves this mark, once it has started."""
        await until((self.directory / name).exists, 60)
        return int((self.directory / name).read_text())

    def release(self, name):
        (self.directory / f"{name}.go").touch()

    def close(self):
        for program in self._programs:
            program.close()


class Service(Program):
    def logged(self, event):
        lines = re.findall(r"^\{.*\}$", self.output, re.MULTILINE)
        return [line for line in map(json.loads, lines) if line["event"] == event]

    async def started(self, count=1):
        """The pids of all the processes that have started, once there are this many."""
        await until(lambda: len(self.logged("process started")) >= count, 60)
        return [line["pid"] for line in self.logged("process started")]

    async def get(self, path):
        [serving] = await until(lambda: self.logged("serving /live, /ready and /metrics"), 60)
        async with httpx.AsyncClient(trust_env=False, timeout=30) as client:
            return await client.get(f"http://127.0.0.1:{serving['port']}{path}")

    async def answers(self, path, status):
        async def answer():
            response = await self.get(path)
            return response.json() if response.status_code == status else None

        return await until(answer, 60)

    async def metrics(self):
        """With the queues' gauges, which a scrape leaves out while their first count is slow."""

        async def counted():
            text = (await self.get("/metrics")).text
            return total(text, "aioqueue_database_up") and text

        return await until(counted, 60)


class Terminal(Program):
    """In the foreground of a terminal of its own, so that a typed Ctrl-C signals its group."""

    def __init__(self, *arguments, env, cwd):
        self._terminal, line = pty.openpty()
        termios.tcsetwinsize(line, (40, 120))
        os.set_blocking(self._terminal, False)
        self._screen = b""
        log_in = "import os, sys; os.login_tty(0); os.execv(sys.executable, sys.argv[1:])"
        self.process = subprocess.Popen(
            [sys.executable, "-c", log_in, sys.executable, *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, **env},
            stdin=line,
        )
        os.close(line)
        self.pid = self.process.pid
        self._output = os.fdopen(self._terminal, "rb")

    @property
    def output(self):
        with suppress(OSError):
            while chunk := os.read(self._terminal, 65536):
                self._screen += chunk
        return self._screen.decode(errors="replace")

    async def asks(self, question):
        """Returns once it waits for the answer. Python misses a Ctrl-C just before that read."""
        await self.says(question)
        await until(lambda: psutil.Process(self.pid).status() == psutil.STATUS_SLEEPING)

    def type(self, keys):
        os.write(self._terminal, keys.encode())

    async def exit_code(self, timeout=60):
        await until(lambda: self.output is not None and self.process.poll() is not None, timeout)
        return self.process.returncode


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
