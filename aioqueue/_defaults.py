"""Which of a model's unset fields a reader could not work out for itself."""

import inspect
import typing

import pydantic
from pydantic.fields import FieldInfo

_CONTAINERS = (list, dict, set, frozenset, tuple)
_CONTAINER_NAMES = {kind.__name__ for kind in _CONTAINERS}


def unknowable_fields(model: pydantic.BaseModel) -> set[str]:
    """Those from a factory or changed in place, and the tags of unions."""
    return {
        name
        for name, field in type(model).model_fields.items()
        if not _is_default(getattr(model, name), field)
    }


def has_varying_default(schema: object) -> bool:
    """Searches a core schema. A trial run cannot tell: `date.today` agrees with itself all day."""
    if isinstance(schema, dict):
        is_made = schema.get("validate_default") or _varies(schema.get("default_factory"))
        return bool(is_made) or has_varying_default([*schema.values()])
    return isinstance(schema, list | tuple) and any(map(has_varying_default, schema))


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
