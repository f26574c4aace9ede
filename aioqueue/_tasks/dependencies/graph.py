"""Works out which dependencies a task needs, and in what order."""

import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from aioqueue._core.depends import Dependency, Parameter, implementation_of, parameters_of
from aioqueue._core.errors import ConfigError

Function = Callable[..., Any]

_OF_A_REQUEST = {
    "starlette.requests": ("HTTPConnection",),
    "starlette.responses": ("Response",),
    "starlette.background": ("BackgroundTasks",),
    "fastapi.security.oauth2": ("SecurityScopes",),
    "fastapi.params": ("Header", "Cookie", "Body"),
}


@dataclass(frozen=True)
class Provider:
    """One call of a dependency. Equal ones share a value."""

    function: Function
    needs: tuple[tuple[str, Provider], ...]
    arguments: tuple[str, ...]
    """Those of the job's that it takes."""
    is_per_process: bool
    identity: object = field(default=None, repr=False)
    """Sets apart one that is not to be cached."""

    def __hash__(self) -> int:
        return hash(self.function)

    @cached_property
    def is_async(self) -> bool:
        return self._is(inspect.iscoroutinefunction) or self._is(inspect.isasyncgenfunction)

    @cached_property
    def manager(self) -> Function:
        """Takes the function's arguments, and gives a context manager that has yet to call it."""
        if self._is(inspect.isasyncgenfunction):
            return partial(_async_generator, self.function)
        if self._is(inspect.isgeneratorfunction):
            return partial(_generator, self.function)
        return partial(_coroutine if self.is_async else _plain, self.function)

    def _is(self, kind: Callable[[object], bool]) -> bool:
        return kind(self.function) or kind(implementation_of(self.function))


def _async_generator(function: Function, /, **values: object) -> object:
    made = function(**values)  # already a context manager, if it is decorated as one
    return asynccontextmanager(lambda: made)() if inspect.isasyncgen(made) else made


def _generator(function: Function, /, **values: object) -> object:
    made = function(**values)
    return contextmanager(lambda: made)() if inspect.isgenerator(made) else made


@asynccontextmanager
async def _coroutine(function: Function, /, **values: object) -> Any:
    yield await function(**values)


@contextmanager
def _plain(function: Function, /, **values: object) -> Any:
    yield function(**values)


class Graph:
    """`order` puts each provider after those that it needs, and `needs` are the task's own."""

    def __init__(
        self,
        task: str,
        function: Function,
        arguments: Collection[str],
        overrides: Mapping[Function, Function],
    ) -> None:
        self._task = task
        self._arguments = arguments
        self._overrides = overrides
        self.order: list[Provider] = []
        self.overridden: dict[Function, Function] = {}
        self.needs = tuple(
            (each.name, self._provider(each, each.dependency, ()))
            for each in parameters_of(function)
            if each.dependency
        )

    def _provider(
        self, parameter: Parameter, dependency: Dependency, path: tuple[Function, ...]
    ) -> Provider:
        function = dependency.function or parameter.type
        if not callable(function) or function is inspect.Parameter.empty:
            raise self._refusal(path, f"{parameter.name!r} needs Depends(function) or a class")
        if type(function).__hash__ is None:
            raise self._refusal((*path, function), "a dependency must be hashable")
        if function in self._overrides:
            function = self.overridden.setdefault(function, self._overrides[function])
        if function in path:
            raise self._refusal((*path, function), "the dependencies form a circle")
        path = (*path, function)

        needs, arguments = [], []
        for each in parameters_of(function):
            if inner := each.dependency:
                if dependency.is_per_process and not inner.is_per_process:
                    raise self._refusal(path, f"it is per process, so {each.name!r} must be too")
                needs.append((each.name, self._provider(each, inner, path)))
            elif self._is_argument(each, dependency, path):
                arguments.append(each.name)
        identity = None if dependency.use_cache else object()
        provider = Provider(
            function, tuple(needs), tuple(arguments), dependency.is_per_process, identity
        )
        if provider not in self.order:
            self.order.append(provider)
        return self.order[self.order.index(provider)]

    def _is_argument(
        self, parameter: Parameter, dependency: Dependency, path: tuple[Function, ...]
    ) -> bool:
        """False if it keeps its default."""
        name = parameter.name
        if not _is_of_a_request(parameter):
            if name in self._arguments and not dependency.is_per_process:
                return True
            fastapi = sys.modules.get("fastapi.params")
            if not (fastapi and isinstance(parameter.marks[0], fastapi.Param)):
                if parameter.has_default:
                    return False
                owner = (
                    "a process's dependency cannot take one"
                    if dependency.is_per_process
                    else "the task has none"
                )
                raise self._refusal(path, f"it needs an argument named {name!r}, and {owner}")
        raise self._refusal(path, f"{name!r} comes from a web request, which a job does not have")

    def _refusal(self, path: tuple[Function, ...], reason: str) -> ConfigError:
        names = " > ".join(getattr(each, "__name__", type(each).__name__) for each in path)
        return ConfigError(f"Task {self._task}{names and f', dependency {names}'}: {reason}")


def _is_of_a_request(parameter: Parameter) -> bool:
    kinds = tuple(
        getattr(sys.modules[module], name)
        for module, names in _OF_A_REQUEST.items()
        if module in sys.modules
        for name in names
    )
    return any(
        isinstance(each, type) and issubclass(each, kinds)
        for each in (parameter.type, *map(type, parameter.marks))
    )
