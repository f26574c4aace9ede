"""Imports a task, finds the app that declares it, and makes that like the worker's."""

import importlib.util
import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import NoReturn

from aioqueue._client.backend import Backend
from aioqueue._core.errors import ConfigError, EnqueueError
from aioqueue._core.text import message_of
from aioqueue._runtime.children.messages import Load
from aioqueue._tasks.context import Carrier
from aioqueue._tasks.origins import MAIN_NAMES, Origin, import_if_found

_SCRIPT_NAME = MAIN_NAMES[1]
_UNGUARDED = (
    "importing it connects to the queue, as if the program were run again. Put that under "
    '`if __name__ == "__main__":`'
)


def load(order: Load) -> Backend:
    with _importing(order):
        _import(order.origin)
    backend = _app_of(order.task, order.origin)
    hooks, dependencies = backend.hooks, backend.declarations.dependencies
    with _importing(order):
        variables = [each.find(backend.settings.context) for each in order.context]
        vetters = [each.find(hooks.before_enqueue) for each in order.before_enqueue]
        wrappers = [each.find(dependencies.around_threads) for each in order.around_threads]

    for reference, variable in zip(order.context, variables, strict=True):
        if variable is None:
            raise ConfigError(_missing(order.task, f"the context variable {reference.name!r}"))
    backend.configure(context=variables)
    hooks.context = Carrier(variables, backend.keyring) if variables else None
    hooks.before_enqueue[:] = [
        hook or partial(_refuse, _missing(order.task, f"the before_enqueue hook {reference.name}"))
        for reference, hook in zip(order.before_enqueue, vetters, strict=True)
    ]
    for wrapper in wrappers:
        if wrapper not in dependencies.around_threads:
            backend.declarations.wrap_threads(wrapper)
    return backend


@contextmanager
def _importing(order: Load) -> Iterator[None]:
    Backend.reason_not_to_connect = _UNGUARDED
    try:
        yield
    except BaseException as error:
        reason = f"{type(error).__name__}: {message_of(error)}"
        raise order.origin.refusal(order.task, reason) from error
    finally:
        Backend.reason_not_to_connect = None


def _missing(task: str, what: str) -> str:
    return (
        f"Task {task} has process=True, but its child process cannot find {what}. "
        "Define that at the top level of a module."
    )


def _refuse(reason: str, call: object) -> NoReturn:
    """Takes the place of a hook, which only matters to a job that enqueues."""
    raise EnqueueError(reason)


def _app_of(task: str, origin: Origin) -> Backend:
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
        import_if_found(name)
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
