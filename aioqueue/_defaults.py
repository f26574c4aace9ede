"""Which of a model's unset fields a reader could not work out for itself."""

import copy
import inspect
import typing
from collections.abc import Iterator
from typing import Any

import pydantic
from pydantic.fields import FieldInfo

from aioqueue._sameness import members

_CONTAINERS = (list, dict, set, frozenset, tuple)
_CONTAINER_NAMES = {kind.__name__ for kind in _CONTAINERS}


def with_made_fields_set(values: list[Any]) -> list[Any] | None:
    """With those fields counting as set, in a copy if there are any. None if it cannot be made."""
    if not any(map(_made_fields, _models_in(values))):
        return values
    try:
        copied = copy.deepcopy(values)
    except (TypeError, RecursionError):
        return None
    for model in _models_in(copied):
        model.__pydantic_fields_set__ |= _made_fields(model)
    return copied


def has_varying_default(schema: object) -> bool:
    """Searches a core schema. A trial run cannot tell: `date.today` agrees with itself all day."""
    if isinstance(schema, dict):
        is_made = schema.get("validate_default") or _varies(schema.get("default_factory"))
        return bool(is_made) or has_varying_default([*schema.values()])
    return isinstance(schema, list | tuple) and any(map(has_varying_default, schema))


def _models_in(value: object) -> Iterator[pydantic.BaseModel]:
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        if id(part) not in seen:
            seen.add(id(part))
            pending += members(part)
            if isinstance(part, pydantic.BaseModel):
                yield part


def _made_fields(model: pydantic.BaseModel) -> set[str]:
    """Those from a factory or changed in place, and the tags of unions."""
    fields = model.__pydantic_fields__
    unset = fields.keys() - model.model_fields_set
    return {name for name in unset if not _is_default(getattr(model, name), fields[name])}


def _is_default(value: object, field: FieldInfo) -> bool:
    annotation = field.annotation
    is_tag = (
        typing.get_origin(annotation) is typing.Literal and len(typing.get_args(annotation)) == 1
    )
    if is_tag or _varies(field.default_factory):
        return False
    return value in (field.get_default(call_default_factory=True),)


def _varies(factory: object) -> bool:
    if isinstance(factory, type) and issubclass(factory, pydantic.BaseModel):
        return any(_varies(field.default_factory) for field in factory.model_fields.values())
    if inspect.isfunction(factory):  # `lambda: []` refers to nothing that could change
        code = factory.__code__
        return bool(code.co_argcount or code.co_freevars or set(code.co_names) - _CONTAINER_NAMES)
    return factory is not None and (typing.get_origin(factory) or factory) not in _CONTAINERS
