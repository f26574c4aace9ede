"""Stores the values that are no arguments: steps' results, signals, cursors and context."""

import functools
import json
import sys
import typing
from collections.abc import Awaitable, Callable, Coroutine
from types import GenericAlias, NoneType, SimpleNamespace
from typing import Any

import pydantic

from aioqueue._codec.equality import base_type
from aioqueue._codec.keyring import Keyring
from aioqueue._codec.refusal import Refusal
from aioqueue._codec.values import ValueCodec, explain
from aioqueue._core import functions

_TYPE, _VALUE = '{"$type":', ',"value":'
_classes: dict[str, type] = {}
"""Those that this process has stored, some of which cannot be found by their name."""


class Values:
    """Those of one annotation. Raises only Refusal, whose text follows the name of the value."""

    def __init__(self, annotation: Any, keyring: Keyring) -> None:
        try:
            self._codec = ValueCodec(annotation, keyring)
        except pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation:
            raise Refusal(
                f"is of the type {annotation!r}, which cannot be stored. "
                "Use an id, a dataclass or a pydantic model."
            ) from None

    def encode(self, value: object) -> tuple[str, Any]:
        """Returns the JSON, and the value that will be read from it."""
        try:
            stored, restored = self._codec.encode(value)
        except Refusal:
            raise
        except Exception as error:  # from the value's own validators or attributes
            raise Refusal(f"raised {type(error).__name__} when it was checked") from error
        return stored.decode(), restored

    def decode(self, stored: str) -> Any:
        try:
            return self._codec.decode(stored)
        except pydantic.ValidationError as error:
            raise Refusal(f"does not fit its type: {explain(error, skip=1)}") from None


def values_of(annotation: Any, keyring: Keyring) -> Values:
    try:
        return _remembered(annotation, keyring)
    except TypeError:  # it holds something that has no hash
        return Values(annotation, keyring)


_remembered = functools.lru_cache(maxsize=1024, typed=True)(Values)


class Results:
    """`Values` that are stored with their own type if the annotation names none, as for `uuid4`."""

    def __init__(self, annotation: Any, keyring: Keyring) -> None:
        is_open = annotation in (Any, typing.Self) or isinstance(annotation, typing.TypeVar)
        self._declared = None if is_open else values_of(annotation, keyring)
        self._keyring = keyring

    def encode(self, value: object) -> tuple[str, Any]:
        kind = None if self._declared else type_of(value)
        stored, restored = self._values_for(kind).encode(value)
        if kind is not None or stored.startswith(_TYPE):
            stored = f"{_TYPE}{json.dumps(kind)}{_VALUE}{stored}}}"
        return stored, restored

    def decode(self, stored: str) -> Any:
        kind, stored = without_type(stored)
        return self._values_for(kind).decode(stored)

    def _values_for(self, kind: Any) -> Values:
        return self._declared or values_of(annotation_for(kind), self._keyring)


def without_type(stored: str) -> tuple[Any, str]:
    """Parts a result into the type that it is stored with, if any, and its JSON."""
    if not stored.startswith(_TYPE):
        return None, stored
    kind, _, value = stored[len(_TYPE) : -1].partition(_VALUE)
    return json.loads(kind), value


def results_of(function: Callable[..., object], keyring: Keyring) -> Results:
    """By its return annotation. Those of its parameters need not be resolvable."""
    plain: Any = function
    while isinstance(plain, functools.partial) or hasattr(plain, "__wrapped__"):
        plain = plain.func if isinstance(plain, functools.partial) else plain.__wrapped__
    if isinstance(plain, type):
        return Results(plain, keyring)
    if not hasattr(plain, "__globals__"):
        plain = type(plain).__call__
    try:
        annotation = _annotations(plain).get("return", Any)
        if isinstance(annotation, type):
            return Results(annotation, keyring)
        resolve = _resolved if _is_hashable(annotation) else _resolved.__wrapped__
        return Results(resolve(annotation, getattr(plain, "__module__", "")), keyring)
    except NameError as error:
        raise Refusal(f"has an annotation that cannot be resolved at run time: {error}") from None


def _annotations(function: Any) -> dict[str, Any]:
    try:
        return getattr(function, "__annotations__", {})
    except NameError:  # they are all evaluated at once
        return {"return": functions.signature(function).return_annotation}


def _is_hashable(annotation: object) -> bool:
    try:
        hash(annotation)
    except TypeError:
        return False
    return True


@functools.lru_cache(maxsize=1024)
def _resolved(annotation: Any, module: str) -> Any:
    holder = SimpleNamespace(__annotations__={"return": annotation})
    names = vars(sys.modules[module]) if module in sys.modules else {}
    resolved = typing.get_type_hints(holder, names, include_extras=True)["return"]
    is_awaited = typing.get_origin(resolved) in (Awaitable, Coroutine)
    return typing.get_args(resolved)[-1] if is_awaited else resolved


def type_of(value: object) -> Any:
    """For a value that has no annotation: its type as JSON, which is None where JSON keeps it."""
    kind = type(value)
    if kind in (str, int, float, bool, NoneType, list, dict):
        return None
    if kind is tuple:
        return [type_of(part) for part in typing.cast(tuple[object, ...], value)]
    kind = base_type(kind) or kind
    name = f"{kind.__module__}:{kind.__qualname__}"
    _classes[name] = kind
    return name


def annotation_for(described: Any) -> Any:
    """The reverse of `type_of`. It imports nothing."""
    if described is None:
        return Any
    if isinstance(described, list):
        return GenericAlias(tuple, tuple(map(annotation_for, described)))
    module, _, path = str(described).partition(":")
    found: object = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    found = _classes.get(described, found)
    if not isinstance(found, type):
        raise Refusal(f"is of the type {described}, which this process has not imported")
    return found
