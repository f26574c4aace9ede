"""Loads a command's app, and connects it."""

import asyncio
import getpass
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from typing import TypeVar

from aioqueue._api.admin.admin import Admin
from aioqueue._api.app import AioQueue
from aioqueue._processes.target import Target
from aioqueue.cli import logs

R = TypeVar("R")


def load_quietly(target: Target, log_level: str = "warning") -> AioQueue:
    """Keeps stdout for the command's own answer, whatever the app prints or logs."""
    with redirect_stdout(sys.stderr):
        jobs = target.load()
    logs.configure(log_level)
    return jobs


def run_connected(
    target: Target, work: Callable[[AioQueue], Awaitable[R]], log_level: str = "warning"
) -> R:
    """Unlike `async with jobs:`, this does not wait for a database that is away."""
    jobs = load_quietly(target, log_level)

    async def connected() -> R:
        async with jobs.backend.held() as client:
            await client.check()
            return await work(jobs)

    return asyncio.run(connected())


def run_as_operator(target: Target, work: Callable[[Admin], Awaitable[R]]) -> R:
    """For a command that changes something. On a terminal, its answer stands for its log line."""
    return run_connected(
        target,
        lambda jobs: work(jobs.admin.by(_user(), via="command line")),
        "warning" if sys.stderr.isatty() else "info",
    )


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None
