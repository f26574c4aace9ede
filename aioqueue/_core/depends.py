"""Marks the parameters that a function supplies, and finds such marks."""

import functools
import inspect
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, Any, Literal

from aioqueue._core import checks, functions
from aioqueue._core.errors import ConfigError


@dataclass(frozen=True)
class Dependency:
    function: Callable[..., Any] | None
    """None stands for the parameter's annotation."""
    is_per_process: bool
    use_cache: bool


def Depends(
    dependency: Callable[..., Any] | None = None,
    *,
    per: Literal["job", "process"] = "job",
    use_cache: bool = True,
) -> Any:
    """As a parameter's default or in its `Annotated`: it gets what `dependency` returns or yields,
    and is not stored with the job. Without `dependency`, the annotated class is called.
    """
    if not (dependency is None or callable(dependency)):
        raise ConfigError(
            f"Depends needs a function, not a {type(dependency).__name__}. Pass it uncalled."
        )
    is_per_process = checks.choice("per", per, ("job", "process")) == "process"
    if is_per_process and not use_cache:
        raise ConfigError('A dependency with per="process" is shared, so it needs use_cache')
    return Dependency(dependency, is_per_process, use_cache)


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Any
    """None if the annotation cannot be resolved."""
    marks: tuple[object, ...]
    """Its default, then what `Annotated` adds, last first."""
    has_default: bool

    @property
    def dependency(self) -> Dependency | None:
        fastapi = sys.modules.get("fastapi.params")  # whoever uses its Depends has imported it
        for mark in self.marks:
            if isinstance(mark, Dependency):
                return mark
            if fastapi and isinstance(mark, fastapi.Depends):
                is_per_process = getattr(mark, "scope", None) == "lifespan"
                return Dependency(mark.dependency, is_per_process, mark.use_cache)
        return None


def parameters_of(function: Callable[..., object]) -> list[Parameter]:
    """Each annotation is resolved alone, as FastAPI allows some to be only for type checkers."""
    try:
        declared = functions.signature(function).parameters.values()
    except ValueError:  # some built-ins have no signature
        return []
    namespace = getattr(implementation_of(function), "__globals__", {})
    return [
        _parameter(each, namespace)
        for each in declared
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def injected_names(function: Callable[..., object]) -> set[str]:
    return {each.name for each in parameters_of(function) if each.dependency}


def implementation_of(function: Any) -> Any:
    """The innermost function that calling a partial, a decorator, a class or an instance runs."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return implementation_of(function.func)
    if inspect.isroutine(function):
        return function
    return inspect.unwrap(function.__init__ if inspect.isclass(function) else function.__call__)


def _parameter(declared: inspect.Parameter, namespace: dict[str, Any]) -> Parameter:
    holder = SimpleNamespace(__annotations__={"it": declared.annotation})
    try:
        kind = typing.get_type_hints(holder, namespace, include_extras=True)["it"]
        kind = getattr(kind, "__value__", kind)  # an alias made by a `type` statement
    except Exception:
        kind = None
    kind, *marks = typing.get_args(kind) if typing.get_origin(kind) is Annotated else [kind]
    has_default = declared.default is not declared.empty
    return Parameter(declared.name, kind, (declared.default, *reversed(marks)), has_default)
