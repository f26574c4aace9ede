"""Imports a task, and finds the app that declares it."""

import importlib.util
import linecache
import sys
from types import ModuleType

from aioqueue._client.backend import Backend
from aioqueue._core.text import message_of
from aioqueue._tasks.origins import MAIN_NAMES, Origin

_SCRIPT_NAME = MAIN_NAMES[1]
_UNGUARDED = (
    "importing it connects to the queue, as if the program were run again. Put that under "
    '`if __name__ == "__main__":`'
)


def load(task: str, origin: Origin) -> Backend:
    Backend.reason_not_to_connect = _UNGUARDED
    try:
        _import(origin)
    except BaseException as error:
        raise origin.refusal(task, f"{type(error).__name__}: {message_of(error)}") from error
    finally:
        Backend.reason_not_to_connect = None
    found = {
        declared.origin.line: backend
        for backend in Backend.instances
        if (declared := backend.declarations.tasks.get(task))
        and declared.origin
        and declared.origin.module == origin.module
    }
    if not found:
        raise origin.refusal(task, f"importing {origin.module} does not declare it")
    # Two apps may declare it, and the file may have been edited since the worker read it.
    return found[min(found, key=lambda line: abs(line - origin.line))]


def _import(origin: Origin) -> None:
    for name in origin.importers:
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:  # a test, say, that was loaded by its path
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    if origin.module != "__main__":
        importlib.import_module(origin.module)
    elif sys.modules["__main__"].__name__ != _SCRIPT_NAME:
        _import_script(origin)


def _import_script(origin: Origin) -> None:
    """Under another name, so that what it guards is not run."""
    script = ModuleType(_SCRIPT_NAME)
    script.__file__ = origin.file
    if origin.run_as and (spec := importlib.util.find_spec(origin.run_as)):
        script.__spec__, script.__package__ = spec, spec.parent
    source = "".join(linecache.getlines(origin.file or ""))
    sys.modules.update(dict.fromkeys(MAIN_NAMES, script))
    exec(compile(source, origin.file or "", "exec"), vars(script))
