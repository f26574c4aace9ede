"""Real processes, with their output kept for assertions."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import until

ROOT = Path(__file__).parents[2]


class Program:
    """Python run with `arguments`, from the repository's root unless `cwd` says otherwise."""

    def __init__(self, *arguments, env=None, cwd=ROOT):
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by close()
        self.process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, "PYTHONUNBUFFERED": "1", **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )
        self.pid = self.process.pid

    @property
    def output(self):
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def send(self, signal):
        self.process.send_signal(signal)

    async def says(self, text, timeout=30):
        await until(lambda: text in self.output or self.process.poll() is not None, timeout)
        assert text in self.output, self.output

    async def exit_code(self, timeout=60):
        await until(lambda: self.process.poll() is not None, timeout)
        return self.process.returncode

    def close(self):
        if self.process.poll() is None:
            children = psutil.Process(self.pid).children(recursive=True)
            self.process.kill()
            self.process.wait()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        print(self.output[-5000:])  # pytest shows it if the test has failed
        self._output.close()
