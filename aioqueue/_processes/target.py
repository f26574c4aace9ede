"""Finds the app and the database that a command is about."""

import importlib
import re
import sys
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from aioqueue._core.errors import AioQueueError, ConfigError
from aioqueue._core.problems import place_in_app

if TYPE_CHECKING:
    from aioqueue._api.app import AioQueue

_REFERENCE = re.compile(r"[\w-]+(\.[\w-]+)*:\w+(\.\w+)*")


@dataclass(frozen=True)
class Target:
    app: str | None
    """MODULE:ATTR"""
    dsn: str | None = field(repr=False)
    schema: str | None

    def load(self) -> AioQueue:
        from aioqueue._api.app import AioQueue  # late, like all that runs tasks

        jobs = AioQueue() if self.app is None else _import_app(self.app)
        jobs.backend.configure(**self.overrides())
        return jobs

    def overrides(self) -> dict[str, str | None]:
        # The app's listen_dsn and password are for the database that this one replaces.
        database = {"dsn": self.dsn, "listen_dsn": None, "password": None}
        return {
            **({} if self.dsn is None else database),
            **({} if self.schema is None else {"schema": self.schema}),
        }


def _import_app(reference: str) -> AioQueue:
    from aioqueue._api.app import AioQueue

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
