"""Whether a value that has been read back is the one that was given."""

import dataclasses
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from operator import attrgetter
from types import NoneType
from typing import Any
from uuid import UUID

import pydantic

from aioqueue._codec.refusal import Refusal

DEEPEST_NESTING = 64

SCALAR_TYPES = frozenset({str, int, bool, NoneType, float, bytes, date, Decimal, UUID})
"""For two values of one such type, `==` is comparison enough."""
_BASE_TYPES = (datetime, date, time, timedelta, bytes, Decimal, UUID)
"""Only an annotation restores these, so a subclass may arrive as one. Narrowest first."""
_SEQUENCE_TYPES = (list, tuple, deque)
_SETTINGS: dict[type, Callable[[Any], object]] = {
    deque: attrgetter("maxlen"),
    defaultdict: attrgetter("default_factory"),
}
"""What these containers hold besides their items."""


class Changed(Refusal):
    """It can be stored, but not so that it comes back the same."""


def _parts(value: object) -> Sequence[object] | None:
    """What a container holds, in an order that survives storage. None for any other value."""
    if isinstance(value, _SEQUENCE_TYPES):
        return value
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, pydantic.BaseModel):
        values = value.__dict__
        fields = [values.get(name) for name in value.__pydantic_fields__]
        return [*fields, value.__pydantic_extra__, value.__pydantic_private__]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def members(value: object) -> Collection[object]:
    """Where order does not matter, sets count too."""
    return value if isinstance(value, set | frozenset) else _parts(value) or ()


def check_unchanged(given: Any, restored: Any, depth: int = DEEPEST_NESTING) -> None:
    kind = type(given)
    if kind is not type(restored) and not _is_widening(given, restored):
        raise Changed(
            f"holds a {kind.__name__} that would come back as a {type(restored).__name__}. "
            f"Annotate it as {(base_type(kind) or kind).__name__}."
        )
    parts = _parts(given)
    if parts is None:
        if not _is_equal(given, restored):
            raise Changed(f"holds a {kind.__name__} that would not come back the same")
        return
    restored_parts = _parts(restored) or ()
    if len(parts) != len(restored_parts):
        raise Changed(f"holds a {kind.__name__} that would lose items")
    if kind in _SETTINGS and _SETTINGS[kind](given) != _SETTINGS[kind](restored):
        raise Changed(f"holds a {kind.__name__} that would not come back the same")
    if depth == 0:
        raise Refusal(f"is nested deeper than the limit of {DEEPEST_NESTING}")
    for part, restored_part in zip(parts, restored_parts, strict=True):
        kind = type(part)
        if kind not in SCALAR_TYPES or kind is not type(restored_part) or part != restored_part:
            check_unchanged(part, restored_part, depth - 1)


def _is_widening(given: object, restored: object) -> bool:
    """Whether a change of type is the annotation's: an int to a float, a subclass to its base."""
    kinds = type(given), type(restored)
    return kinds == (int, float) or base_type(kinds[0]) is kinds[1]


def base_type(kind: object) -> type | None:
    """The standard type that a class such as pendulum's DateTime or asyncpg's UUID extends."""
    if not isinstance(kind, type):
        return None
    return next((base for base in _BASE_TYPES if issubclass(kind, base)), None)


def _is_equal(given: Any, restored: Any) -> bool:
    if isinstance(given, datetime | time):
        # Unlike ==, this tells offsets apart and works in an hour that a zone repeats.
        is_as_aware = (given.tzinfo is None) == (restored.tzinfo is None)
        return is_as_aware and given.isoformat() == restored.isoformat()
    if isinstance(given, set | frozenset) and given == restored:
        counterparts = {each: each for each in restored}
        for each in given:
            check_unchanged(each, counterparts[each])
    return bool(given == restored)
