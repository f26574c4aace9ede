"""Turns one value into JSON and back, and refuses what would not come back the same."""

import copy
import dataclasses
import math
import typing
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any
from uuid import UUID

import pydantic
import pydantic_core

from aioqueue._defaults import has_varying_default, unknowable_fields

LARGEST_PAYLOAD = 4 * 2**20
DEEPEST_NESTING = 64

CONFIG = pydantic.ConfigDict(
    strict=True, ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="strings"
)
# JSON gives these back as they were, so they need no trial run.
_PLAIN_TYPES = frozenset({str, int, bool, NoneType})
_SCALAR_TYPES = _PLAIN_TYPES | {float, bytes, date, Decimal, UUID}
"""Two of one such type that are equal are the same."""
_SEQUENCE_TYPES = (list, tuple, deque)
_SETTINGS: dict[type, Callable[[Any], object]] = {
    deque: attrgetter("maxlen"),
    defaultdict: attrgetter("default_factory"),
}
"""What these containers hold besides their items."""


class Refusal(Exception):
    """Why a value cannot be stored; the message continues a sentence about it."""


class _Changed(Refusal):
    """It can be stored, but not so that it comes back the same."""


class Form:
    """The stored form of the values of one annotation."""

    def __init__(self, annotation: Any) -> None:
        # In a list, a model or dataclass accepts a configuration, which alone it would not.
        self._adapter = pydantic.TypeAdapter(list[annotation], config=CONFIG)
        self._adapter.rebuild(raise_errors=True)
        self._has_varying_default = has_varying_default(self._adapter.core_schema)
        is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
        members = typing.get_args(annotation) if is_union else (annotation,)
        # Beside another type, as in `UUID | str`, even a plain value may be read as that type.
        is_plain = all(isinstance(member, type) and member in _PLAIN_TYPES for member in members)
        unambiguous = _PLAIN_TYPES if is_plain else {NoneType}
        self.plain_types = (
            _PLAIN_TYPES if annotation is Any else {each for each in unambiguous if each in members}
        )

    def encode(self, value: object) -> tuple[bytes, object]:
        """Returns the JSON, and the value that will be read from it."""
        try:
            checked = self._adapter.validator.validate_python([value])
        except pydantic.ValidationError as error:
            raise Refusal(f"does not fit its annotation: {explain(error, skip=1)}") from None
        if checked[0] is not value and checked[0] != value:
            raise Refusal("would be changed by its annotation")
        if not self._has_varying_default:
            try:
                return self._round_trip(checked, exclude_unset=True)
            except _Changed:
                pass
        try:
            completed = _with_made_fields_set(checked)
            return self._round_trip(completed or checked, exclude_unset=bool(completed))
        except _Changed:  # such as models in a union that only their unset fields tell apart
            return self._round_trip(checked, exclude_unset=False)

    def _round_trip(self, checked: list[Any], *, exclude_unset: bool) -> tuple[bytes, object]:
        """A model's unset fields are left out, so that they are still unset for the task."""
        try:
            stored = self._adapter.serializer.to_json(
                checked,
                by_alias=False,
                round_trip=True,
                warnings=False,
                exclude_unset=exclude_unset,
            )
            check_size(stored)
            restored = self._adapter.validator.validate_json(stored, by_alias=False, by_name=True)
        except pydantic.ValidationError as error:
            raise _Changed(f"could not be read back: {explain(error, skip=1)}") from None
        except ValueError as error:
            raise _unstorable(error) from None
        _check_same(checked[0], restored[0], DEEPEST_NESTING)
        return stored[1:-1], restored[0]

    def decode(self, stored: str) -> Any:
        validator = self._adapter.validator
        return validator.validate_json(f"[{stored}]", by_alias=False, by_name=True)[0]


@cache
def _any_adapter() -> pydantic.TypeAdapter[list[Any]]:
    return pydantic.TypeAdapter(list[Any], config=CONFIG)


def encode_by_own_type(value: object) -> bytes:
    try:
        completed = _with_made_fields_set([value])
        stored = _any_adapter().dump_json(
            completed or [value], by_alias=False, round_trip=True, exclude_unset=bool(completed)
        )[1:-1]
        check_size(stored)
        parsed = pydantic_core.from_json(stored)
    except ValueError as error:
        raise _unstorable(error) from None
    _check_same(parsed, parsed, DEEPEST_NESTING)
    _check_sendable(value)
    return stored


def _with_made_fields_set(value: list[Any]) -> list[Any] | None:
    """A copy in which the fields that a reader could not work out for itself count as set.
    None if it cannot be copied.
    """
    try:
        copied = copy.deepcopy(value)
    except (TypeError, RecursionError):
        return None
    pending: list[object] = [copied]
    seen = set()
    while pending:
        part = pending.pop()
        if isinstance(part, pydantic.BaseModel):
            part.__pydantic_fields_set__ |= unknowable_fields(part)
        if id(part) not in seen:
            seen.add(id(part))
            pending += _members(part)
    return copied


def _check_sendable(value: object) -> None:
    if isinstance(value, pydantic.SecretStr | pydantic.SecretBytes | pydantic.Secret):
        raise Refusal("holds a secret, which would be stored as asterisks")
    if isinstance(value, float) and not math.isfinite(value):
        raise Refusal(f"holds {value}, which JSON has no form for")
    for part in _members(value):
        _check_sendable(part)


def _unstorable(error: ValueError) -> Refusal:
    hint = '. For bytes in a model, set its ser_json_bytes and val_json_bytes to "base64".'
    is_binary = "utf-8 sequence" in str(error)
    return Refusal(f"cannot be stored as JSON: {error}{hint if is_binary else ''}")


def explain(error: pydantic.ValidationError, skip: int = 0) -> str:
    """Names what is wrong and where. Leaves out the values, which may be secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"][skip:])), problem["msg"]]))
        for problem in error.errors(include_url=False, include_input=False)[:3]
    )


def check_size(stored: bytes) -> None:
    if len(stored) > LARGEST_PAYLOAD:
        raise Refusal(
            f"takes the payload to {len(stored):,} bytes, past the limit of 4 MiB. "
            "Pass a reference to the data."
        )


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


def _members(value: object) -> Collection[object]:
    """Where order does not matter, sets count too."""
    return value if isinstance(value, set | frozenset) else _parts(value) or ()


def _check_same(given: Any, restored: Any, depth: int) -> None:
    kind = type(given)
    if kind is not type(restored) and not _is_widening(given, restored):
        raise _Changed(
            f"holds a {kind.__name__} that would come back as a {type(restored).__name__}. "
            "Annotate it with its exact type."
        )
    parts = _parts(given)
    if parts is None:
        if not _is_equal(given, restored):
            raise _Changed(f"holds a {kind.__name__} that would not come back the same")
        return
    restored_parts = _parts(restored) or ()
    if len(parts) != len(restored_parts):
        raise _Changed(f"holds a {kind.__name__} that would lose items")
    if kind in _SETTINGS and _SETTINGS[kind](given) != _SETTINGS[kind](restored):
        raise _Changed(f"holds a {kind.__name__} that would not come back the same")
    if depth == 0:
        raise Refusal(f"is nested deeper than the limit of {DEEPEST_NESTING}")
    for part, restored_part in zip(parts, restored_parts, strict=True):
        kind = type(part)
        if kind not in _SCALAR_TYPES or kind is not type(restored_part) or part != restored_part:
            _check_same(part, restored_part, depth - 1)


def _is_widening(given: object, restored: object) -> bool:
    """Whether a change of type is the annotation's: an int to a float, asyncpg's UUID to UUID."""
    return (type(given), type(restored)) == (int, float) or (
        isinstance(given, UUID) and type(restored) is UUID
    )


def _is_equal(given: Any, restored: Any) -> bool:
    if isinstance(given, datetime | time):
        # Unlike ==, this tells offsets apart and works in an hour that a zone repeats.
        is_as_aware = (given.tzinfo is None) == (restored.tzinfo is None)
        return is_as_aware and given.isoformat() == restored.isoformat()
    if isinstance(given, set | frozenset) and given == restored:
        twins = {each: each for each in restored}
        for each in given:
            _check_same(each, twins[each], DEEPEST_NESTING)
    return bool(given == restored)
