"""Turns one value into JSON and back, and refuses what would not come back the same."""

import math
import typing
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Any

import orjson
import pydantic
import pydantic_core

from aioqueue._codec import sealing
from aioqueue._codec.defaults import has_varying_default, with_generated_fields_set
from aioqueue._codec.equality import Changed, check_unchanged, members
from aioqueue._codec.keyring import NO_KEYS, Keyring
from aioqueue._codec.refusal import Refusal
from aioqueue._codec.schemas import has_early_validator, lax_after_validators
from aioqueue._codec.secrets import SECRET_TYPES, holds_secret

LARGEST_PAYLOAD = 4 * 2**20

CONFIG = pydantic.ConfigDict(
    strict=True, ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="strings"
)
# JSON gives these back as they were, so they need no trial run.
_PLAIN_TYPES = frozenset({str, int, bool, NoneType})


class ValueCodec:
    """Stores and restores the values of one annotation."""

    def __init__(self, annotation: Any, keyring: Keyring = NO_KEYS) -> None:
        self.annotation = annotation
        self._keyring = keyring
        self._adapter = _list_adapter(annotation)
        if has_early_validator(self._adapter.core_schema):
            self.annotation = lax_after_validators(annotation)
            self._adapter = _list_adapter(self.annotation)
        self._has_varying_default = has_varying_default(self._adapter.core_schema)
        self.has_secret = sealing.has_secret(self._adapter.core_schema)
        is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
        choices = typing.get_args(annotation) if is_union else (annotation,)
        # Beside another type, as in `UUID | str`, even a plain value may be read as that type.
        is_plain = all(isinstance(each, type) and each in _PLAIN_TYPES for each in choices)
        unambiguous = _PLAIN_TYPES if is_plain else {NoneType}
        self.plain_types = (
            _PLAIN_TYPES if annotation is Any else {each for each in unambiguous if each in choices}
        )

    def encode(self, value: object) -> tuple[bytes, object]:
        """Returns the JSON, and the value that will be read from it."""
        if type(value) in self.plain_types:
            try:
                check_size(stored := orjson.dumps(value))
                return stored, value
            except orjson.JSONEncodeError:  # a huge integer, or a lone surrogate
                pass
        try:
            checked = self._adapter.validator.validate_python([value])
        except pydantic.ValidationError as error:
            raise Refusal(f"does not fit its annotation: {explain(error, skip=1)}") from None
        if checked[0] is not value and checked[0] != value:
            raise Refusal("would be changed by its annotation")
        if not self._has_varying_default:
            try:
                return self._round_trip(checked, exclude_unset=True)
            except Changed:
                pass
        for tags in (False, True):
            if completed := with_generated_fields_set(checked, tags=tags):
                with suppress(Changed):
                    return self._round_trip(completed, exclude_unset=True)
        # Such as models in a union that only their unset fields tell apart.
        try:
            return self._round_trip(checked, exclude_unset=False)
        except Changed:
            if self.has_secret and not self._keyring.keys() and holds_secret(value):
                raise Refusal("holds a secret, which needs AioQueue(secret_keys=...)") from None
            raise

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
            if self.has_secret:
                stored = self._sealed(checked, stored, exclude_unset)
            check_size(stored)
            restored = self._adapter.validator.validate_json(
                sealing.unseal(self._keyring, stored.decode()) if self.has_secret else stored,
                by_alias=False,
                by_name=True,
            )
        except pydantic.ValidationError as error:
            raise _unreadable(error) from None
        except ValueError as error:
            raise _unstorable(error) from None
        check_unchanged(checked[0], restored[0])
        return stored[1:-1], restored[0]

    def _sealed(self, checked: list[Any], stored: bytes, exclude_unset: bool) -> bytes:
        def dumped() -> object:
            return self._adapter.serializer.to_python(
                checked,
                by_alias=False,
                round_trip=True,
                warnings=False,
                exclude_unset=exclude_unset,
            )[0]

        if not self._keyring.keys():
            return stored
        return b"[%b]" % sealing.seal(self._keyring, checked[0], stored[1:-1], dumped)

    def decode(self, stored: str) -> Any:
        # Secrets stay out of local variables, which error trackers record.
        return self._adapter.validator.validate_json(
            f"[{sealing.unseal(self._keyring, stored) if self.has_secret else stored}]",
            by_alias=False,
            by_name=True,
        )[0]


def _list_adapter(annotation: Any) -> pydantic.TypeAdapter[list[Any]]:
    """In a list, a model or dataclass accepts a configuration, which alone it would not."""
    adapter = pydantic.TypeAdapter(list[annotation], config=CONFIG)
    adapter.rebuild(raise_errors=True)
    return adapter


@cache
def _any_adapter() -> pydantic.TypeAdapter[list[Any]]:
    return _list_adapter(Any)


def encode_by_own_type(value: object) -> bytes:
    try:
        completed = with_generated_fields_set([value], tags=True)
        stored = _any_adapter().dump_json(
            completed or [value], by_alias=False, round_trip=True, exclude_unset=bool(completed)
        )[1:-1]
        check_size(stored)
        parsed = pydantic_core.from_json(stored)
    except ValueError as error:
        raise _unstorable(error) from None
    check_unchanged(parsed, parsed)
    _check_sendable(value)
    return stored


def _check_sendable(value: object) -> None:
    if isinstance(value, SECRET_TYPES):
        raise Refusal("holds a secret, which can be stored only for a task whose code is here")
    if isinstance(value, float) and not math.isfinite(value):
        raise Refusal(f"holds {value}, which JSON cannot represent")
    for part in members(value):
        _check_sendable(part)


def _unreadable(error: pydantic.ValidationError) -> Changed:
    hint = ". As a dict's key or in a Literal, an Enum must be a StrEnum or an IntEnum."
    is_enum = any(
        problem["type"] in ("enum", "literal_error", "union_tag_invalid")
        for problem in error.errors()
    )
    return Changed(f"could not be read back: {explain(error, skip=1)}{hint if is_enum else ''}")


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
