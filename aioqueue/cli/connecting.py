"""Loads a command's app, and connects it."""

import getpass
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

from aioqueue._core.logs import log
from aioqueue._core.settings import Settings
from aioqueue._processes.target import Target

if TYPE_CHECKING:
    from aioqueue._api.admin.admin import Admin
    from aioqueue._api.app import AioQueue
    from aioqueue._client.backend import Backend


def load_quietly(target: Target, log_level: str = "warning") -> AioQueue:
    """Keeps stdout for the command's own answer, whatever the app prints or logs."""
    with redirect_stdout(sys.stderr):
        jobs = target.load()
    _configure_logs(log_level)
    return jobs


def load_backend(target: Target, log_level: str = "warning") -> Backend:
    """Without --app, this makes no app: importing what declares and runs tasks takes long."""
    from aioqueue._client.backend import Backend

    if target.app:
        return load_quietly(target, log_level).backend
    log.before_first_line = partial(_configure_logs, log_level)
    log.unwanted_levels = ("debug", "info") if log_level == "warning" else ()
    return Backend(Settings.parse(**target.overrides()))


def run_connected[R](
    target: Target, work: Callable[[AioQueue], Awaitable[R]], log_level: str = "warning"
) -> R:
    jobs = load_quietly(target, log_level)
    return _run(jobs.backend, lambda: work(jobs))


def run_admin[R](
    target: Target, work: Callable[[Admin], Awaitable[R]], log_level: str = "warning"
) -> R:
    from aioqueue._api.admin.admin import Admin

    backend = load_backend(target, log_level)
    return _run(backend, lambda: work(Admin(backend)))


def run_as_operator[R](target: Target, work: Callable[[Admin], Awaitable[R]]) -> R:
    """For a command that changes something. On a terminal, its answer stands for its log line."""
    return run_admin(
        target,
        lambda admin: work(admin.by(_user(), via="command line")),
        "warning" if sys.stderr.isatty() else "info",
    )


def _run[R](backend: Backend, work: Callable[[], Awaitable[R]]) -> R:
    """Unlike `async with jobs:`, this does not wait for a database that is away."""
    import asyncio

    async def connected() -> R:
        async with backend.held() as client:
            await client.check()
            return await work()

    return asyncio.run(connected())


def _configure_logs(level: str) -> None:
    from aioqueue.cli import logs

    logs.configure(level)


def _user() -> str | None:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return None
