"""Searches and adjusts pydantic's core schemas."""

from collections.abc import Iterator
from typing import Annotated, Any

import pydantic

Schema = dict[str, Any]

_EARLY_VALIDATORS = ("function-before", "function-wrap")
_NOT_IN_JSON = (
    "bytes", "date", "datetime", "decimal", "deque", "enum", "frozenset", "set", "time",
    "timedelta", "tuple", "uuid",
)  # fmt: skip
_NOT_FOR_READING = ("metadata", "serialization", "python_schema", "default")


def nodes(schema: object) -> Iterator[Schema]:
    """Every dict in a schema. It does not follow references, but a whole schema holds them all."""
    if isinstance(schema, dict):
        yield schema
        schema = [*schema.values()]
    if isinstance(schema, list | tuple):
        for part in schema:
            yield from nodes(part)


def has_early_validator(schema: object) -> bool:
    return any(node.get("type") in _EARLY_VALIDATORS for node in nodes(schema))


def lax_after_validators(annotation: Any) -> Any:
    """A BeforeValidator passes on Python values, and strict mode takes no `str` for a Decimal."""
    relax = pydantic.GetPydanticSchema(lambda source, build: _relaxed(build(source), False))
    return Annotated[annotation, relax]


def _relaxed(schema: Any, is_after_validator: bool) -> Any:
    if type(schema) in (list, tuple):
        return type(schema)(_relaxed(part, is_after_validator) for part in schema)
    if not isinstance(schema, dict) or "ref" in schema:  # a class has its own configuration
        return schema
    kind = schema.get("type")
    is_after_validator |= kind in _EARLY_VALIDATORS
    copy = {
        key: part if key in _NOT_FOR_READING else _relaxed(part, is_after_validator)
        for key, part in schema.items()
    }
    return {"strict": False} | copy if is_after_validator and kind in _NOT_IN_JSON else copy
