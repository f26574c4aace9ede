"""Which of a model's unset fields a reader could not work out for itself."""

import copy
import inspect
import typing
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

import pydantic

from aioqueue._codec.equality import SCALAR_TYPES, members
from aioqueue._codec.schemas import nodes

_CONTAINERS = (list, dict, set, frozenset, tuple)
_CONTAINER_NAMES = {kind.__name__ for kind in _CONTAINERS}


def with_generated_fields_set(values: list[Any], *, tags: bool) -> list[Any] | None:
    """Marks generated fields as set, in a copy if there are any. None if copying fails.

    With `tags`, it marks each Literal too, which may be all that tells a union's members apart.
    """
    if not any(_generated_fields(model, tags) for model in _models_in(values)):
        return values
    try:
        copied = copy.deepcopy(values)
    except TypeError, RecursionError:
        return None
    for model in _models_in(copied):
        model.__pydantic_fields_set__ |= _generated_fields(model, tags)
    return copied


def has_varying_default(schema: object) -> bool:
    """Searches a core schema. A trial run cannot tell: `date.today` agrees with itself all day."""
    return any(
        node.get("validate_default") or _varies(node.get("default_factory"))
        for node in nodes(schema)
    )


def _models_in(value: object) -> Iterator[pydantic.BaseModel]:
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        if type(part) not in SCALAR_TYPES and id(part) not in seen:
            seen.add(id(part))
            pending += members(part)
            if isinstance(part, pydantic.BaseModel):
                yield part


def _generated_fields(model: pydantic.BaseModel, tags: bool) -> set[str]:
    """The unset fields whose value came from a factory, or was changed in place."""
    given = model.__pydantic_fields_set__
    return {
        name
        for name, defaults in _known_defaults(type(model), tags).items()
        if name not in given and getattr(model, name) not in defaults
    }


@lru_cache(maxsize=1024)
def _known_defaults(kind: type[pydantic.BaseModel], tags: bool) -> dict[str, list[object]]:
    """For each field, the one value that may be left out, or none."""
    return {
        name: []
        if _varies(field.default_factory)
        or (tags and typing.get_origin(field.annotation) is typing.Literal)
        else [field.get_default(call_default_factory=True)]
        for name, field in kind.model_fields.items()
    }


def _varies(factory: object) -> bool:
    if isinstance(factory, type) and issubclass(factory, pydantic.BaseModel):
        return any(_varies(field.default_factory) for field in factory.model_fields.values())
    if inspect.isfunction(factory):
        return not _is_constant(factory.__code__)
    return factory is not None and (typing.get_origin(factory) or factory) not in _CONTAINERS


def _is_constant(code: CodeType) -> bool:
    """As `lambda: []` is: it refers to nothing that could change."""
    return (
        not (code.co_varnames or code.co_freevars)
        and set(code.co_names) <= _CONTAINER_NAMES
        and not any(map(inspect.iscode, code.co_consts))
    )
