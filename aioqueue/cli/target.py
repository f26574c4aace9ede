"""Finds the app and the database that a command is about."""

import asyncio
import importlib
import re
import sys
import traceback
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from aioqueue.app import AioQueue
from aioqueue.cli import logs
from aioqueue.errors import AioQueueError, ConfigError

R = TypeVar("R")

_PACKAGE = Path(__file__).parents[1]
_REFERENCE = re.compile(r"[\w-]+(\.[\w-]+)*:\w+(\.\w+)*")


@dataclass(frozen=True)
class Target:
    app: str | None
    """MODULE:ATTR"""
    dsn: str | None = field(repr=False)
    schema: str | None

    def load(self) -> AioQueue:
        jobs = AioQueue() if self.app is None else _import_app(self.app)
        if self.dsn is not None:
            # The app's listen_dsn leads to the database that this one replaces.
            jobs._configure(dsn=self.dsn, listen_dsn=None)
        if self.schema is not None:
            jobs._configure(schema=self.schema)
        return jobs

    def load_quietly(self) -> AioQueue:
        """Keeps stdout for the command's own answer, whatever the app prints or logs."""
        with redirect_stdout(sys.stderr):
            jobs = self.load()
        logs.configure("warning")
        return jobs

    def connect_and(self, work: Callable[[AioQueue], Awaitable[R]]) -> R:
        """Unlike `async with jobs:`, this does not wait for a database that is away."""
        jobs = self.load_quietly()

        async def connected() -> R:
            async with jobs._connections.held() as client:
                await client.check()
                return await work(jobs)

        return asyncio.run(connected())


def place_in_app(frames: traceback.StackSummary) -> str:
    """The innermost of these frames that is the user's, as a prefix for a message."""
    for frame in reversed(frames):
        path = Path(frame.filename)
        if not frame.filename.startswith("<") and not path.is_relative_to(_PACKAGE):
            shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            return f"{shown}:{frame.lineno}: "
    return ""


def _import_app(reference: str) -> AioQueue:
    module_name, _, attribute = reference.partition(":")
    if not _REFERENCE.fullmatch(reference):
        raise ConfigError(f"Name the app as MODULE:ATTR, such as shop.main:jobs, not {reference!r}")
    module = found = _import_module(module_name)
    for name in attribute.split("."):
        found = getattr(found, name, None)
    if isinstance(found, AioQueue):
        return found
    problem = (
        f"The module {module_name!r} has no {attribute!r}."
        if found is None
        else f"{reference} is a {type(found).__name__}, not an AioQueue."
    )
    apps = [name for name, value in vars(module).items() if isinstance(value, AioQueue)]
    raise ConfigError(problem + (f" Did you mean {module_name}:{apps[0]}?" if apps else ""))


def _import_module(name: str) -> object:
    if (here := str(Path.cwd())) not in sys.path:  # as `python -m` does, but a script does not
        sys.path.insert(0, here)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the module is there, and an import of its own fails
        hint = " Leave out the .py." if name.endswith(".py") else ""
        raise ConfigError(f"There is no module {name!r} here or on Python's path.{hint}") from None
    except AioQueueError as error:
        frames = traceback.extract_tb(error.__traceback__)
        raise ConfigError(place_in_app(frames) + str(error)) from None
