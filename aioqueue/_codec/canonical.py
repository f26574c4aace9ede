"""The canonical text of a value, for keys: the same for equal values, in every process."""

import dataclasses
import hashlib
import inspect
import re
from collections import OrderedDict, deque
from collections.abc import Mapping, Set
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import partial
from types import MappingProxyType, NoneType
from uuid import UUID

import pydantic

from aioqueue._codec.keyring import Keyring
from aioqueue._codec.secrets import MASK, SECRET_TYPES

VERBATIM_TYPES = frozenset({str, int, bool, NoneType, UUID, date})
"""Two values of one such type print the same exactly if they are equal."""

_CONTAINERS = (Mapping, Set, list, tuple, deque, pydantic.BaseModel)
_GENERIC_STR = (object.__str__, pydantic.BaseModel.__str__, MappingProxyType.__str__)
_HIDDEN = re.compile(r"secret\(([0-9a-f]{64})\)")
_MOST_DIGITS = 400
"""Enough for any float. Decimal("1e999999999") is not written out."""


def readable(value: object) -> str:
    """`str`, except where that tells equal values apart."""
    if type(value) in VERBATIM_TYPES or isinstance(value, Enum):
        return str(value)
    if isinstance(value, float) and not value.is_integer():
        return str(value)
    if isinstance(value, float | Decimal | bytearray | time):
        return exact(value)
    if isinstance(value, datetime):
        return str(_in_utc(value))
    if isinstance(value, SECRET_TYPES):
        return exact(value)
    has_parts = isinstance(value, _CONTAINERS) or dataclasses.is_dataclass(value)
    has_own_text = type(value).__str__ not in _GENERIC_STR
    if has_parts and not has_own_text:
        return exact(value)
    text = str(value)
    return exact(value) if MASK in text and not isinstance(value, str) else text


def exact(value: object, *, nulls: bool = False) -> str:
    """Unlike `readable`, tells 1 from "1". True is not 1 either, since JSON keeps them apart.

    With `nulls`, a model's field that was set to None differs from one that was left unset.
    """
    if type(value) in VERBATIM_TYPES:
        return repr(value)
    if isinstance(value, str):
        return str.__repr__(value)
    if isinstance(value, int | float | Decimal):
        return _number(Decimal(value))
    if isinstance(value, complex):
        return exact(value.real) + (f"+{exact(value.imag)}j" if value.imag else "")
    if isinstance(value, bytes | bytearray):
        return repr(bytes(value))
    if isinstance(value, UUID):
        return repr(UUID(int=value.int))
    if isinstance(value, datetime):
        return _in_utc(value).isoformat()
    if isinstance(value, time):
        if value.utcoffset() is None:
            return value.isoformat()
        return f"{datetime.combine(date.min, value) - datetime.min.replace(tzinfo=UTC)} UTC"
    inner = partial(exact, nulls=nulls)
    if isinstance(value, list | tuple | deque):
        return f"[{','.join(map(inner, value))}]"
    if isinstance(value, Set):
        return f"set({','.join(sorted(map(inner, value)))})"
    if isinstance(value, Mapping):
        items = [f"{inner(key)}:{inner(item)}" for key, item in value.items()]
        return f"{{{','.join(items if isinstance(value, OrderedDict) else sorted(items))}}}"
    return _object(value, nulls)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def hidden(text: str) -> str:
    """Stands for the text of a secret. `signed` must follow before it is stored."""
    return f"secret({digest(text)})"


def holds_hidden(text: str) -> bool:
    return "secret(" in text and _HIDDEN.search(text) is not None


def signed(text: str, keyring: Keyring) -> str:
    """Against a plain digest, anyone with a dump could check guesses of a password."""
    if not holds_hidden(text):
        return text
    return _HIDDEN.sub(lambda found: f"secret({keyring.sign(found[1])})", text)


def _object(value: object, nulls: bool) -> str:
    kind = type(value)
    if inspect.isfunction(value) or isinstance(value, type):
        return f"<{value.__qualname__}>"
    if isinstance(value, SECRET_TYPES):
        return hidden(exact(value.get_secret_value(), nulls=nulls))
    state: object
    if isinstance(value, Enum):
        state = value.value
    elif isinstance(value, pydantic.BaseModel):
        fields = {name: getattr(value, name) for name in value.__pydantic_fields__}
        given = value.model_fields_set if nulls else ()
        cleared = {name for name in given if fields.get(name) is None}
        state = [fields, value.model_extra or {}, cleared]
    elif dataclasses.is_dataclass(value):
        state = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, re.Pattern):  # its repr is cut short
        state = value.pattern, value.flags
    elif kind.__repr__ is object.__repr__:  # an address, which differs between processes
        # One that equals only itself cannot be stored, so it is a parameter's default.
        state = None if kind.__eq__ is object.__eq__ else value.__getstate__()
    elif MASK in (text := repr(value)):  # a class of the user's that holds or is a secret
        return hidden(exact([text, value.__getstate__()], nulls=nulls))
    else:
        return text
    return f"{kind.__name__}({exact(state, nulls=nulls)})"


def _number(number: Decimal) -> str:
    """Decimal.normalize would round to the precision of the caller's context."""
    sign, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int):
        return str(number)
    if not number:
        return "0"
    kept = len(bytes(digits).rstrip(b"\0"))
    number = Decimal((sign, digits[:kept], exponent + len(digits) - kept))
    return format(number, "f" if abs(number.adjusted()) < _MOST_DIGITS else "e")


def _in_utc(moment: datetime) -> datetime:
    if moment.utcoffset() is not None:
        with suppress(OverflowError):
            return moment.astimezone(UTC)
    return moment
