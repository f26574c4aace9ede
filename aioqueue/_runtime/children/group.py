"""A child's process group: the child, its guard, and whatever its jobs start."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import psutil

_PROGRAM = Path(__file__).parents[2] / "_processes" / "task_child" / "__main__.py"
_GUARD = Path(__file__).with_name("guard.py")
_DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)


class ProcessGroup:
    """Calls `on_end`, in another thread, once the child has exited and the rest are killed."""

    def __init__(self, sockets: list[socket.socket], on_end: Callable[[], None]) -> None:
        self.last_frames: list[tuple[str, str, str, int]] = []
        """Where the child was when it crashed or was killed."""
        self._descendants: list[psutil.Process] = []
        self._reaping = threading.Lock()
        with ExitStack() as stack:
            self._dump = stack.enter_context(tempfile.TemporaryFile())
            # A group of its own also keeps a terminal's Ctrl-C from the job.
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", _GUARD], stdin=_lifeline()[0], process_group=0
            )
            stack.enter_context(self._guard)
            stack.callback(self._guard.kill)
            descriptors = [*(each.fileno() for each in sockets), self._dump.fileno()]
            self._child = subprocess.Popen(
                [sys.executable, "-P", _PROGRAM, *map(str, [*descriptors, *sys.path])],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                process_group=self._guard.pid,
            )
            stack.pop_all()
        threading.Thread(
            target=self._see_out, args=[on_end], name="aioqueue-child", daemon=True
        ).start()

    @property
    def status(self) -> int | None:
        return self._child.returncode

    def ask_for_frames(self) -> None:
        """The child writes them down and dies, which needs no GIL."""
        self._note_descendants()
        self._child.send_signal(signal.SIGUSR2)

    def kill(self) -> None:
        self._note_descendants()
        self._child.kill()

    def _note_descendants(self) -> None:
        """Some start a group of their own, and can be found only while their parent lives."""
        with self._reaping, suppress(psutil.Error):
            if self.status is None:
                self._descendants += psutil.Process(self._child.pid).children(recursive=True)

    def _see_out(self, on_end: Callable[[], None]) -> None:
        self._child.wait()
        # The group's id cannot have been reused, since its guard has not been waited for.
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of zombies
            os.killpg(self._guard.pid, signal.SIGKILL)
        with self._reaping:
            for descendant in self._descendants:
                with suppress(psutil.Error):
                    descendant.kill()
        self._guard.wait()
        with self._dump:
            self._dump.seek(0)
            dumped = _DUMPED_FRAME.findall(self._dump.read().decode(errors="replace"))
        self.last_frames = [(file, "", name, int(line)) for file, line, name in reversed(dumped)]
        on_end()


@cache
def _lifeline() -> tuple[int, int]:
    """A pipe that is open for as long as this process lives."""
    return os.pipe()


def _let_go() -> None:
    """A fork's copy would keep the children alive."""
    if _lifeline.cache_info().currsize:
        for descriptor in _lifeline():
            os.close(descriptor)
        _lifeline.cache_clear()


os.register_at_fork(after_in_child=_let_go)
