"""Puts encrypted secrets into a value's JSON, and takes them out again.

A sealed part is an object whose only member, `MARKER`, is the part's own JSON, encrypted.
"""

from collections import deque
from collections.abc import Callable, Iterator, Set
from typing import Any

import orjson
import pydantic_core

from aioqueue._codec.decimals import dump_exactly, parse_exactly
from aioqueue._codec.equality import members
from aioqueue._codec.keyring import Keyring
from aioqueue._codec.schemas import nodes
from aioqueue._codec.secrets import MASK, SECRET_TYPES

MARKER = "$secret"


def has_secret(schema: object) -> bool:
    """pydantic builds the schema of each kind of secret from functions of its class."""
    return any(
        getattr(function := node.get("function"), "__module__", None) == "pydantic.types"
        and "Secret" in getattr(function, "__qualname__", "")
        for node in nodes(schema)
    )


def seal(keyring: Keyring, value: object, stored: bytes, dumped: Callable[[], object]) -> bytes:
    """`stored` is pydantic's JSON for the value, in which secrets are asterisks. `dumped` gives
    its Python form, which has the same shape and still holds them.
    """
    secrets = list(_secrets_in(value, "base64"))
    could_mislead = MARKER.encode() in stored
    if not secrets and not could_mislead:
        return stored
    bytes_modes = {id(secret): mode for secret, mode in secrets}
    root = [parse_exactly(stored.decode())]
    places = list(_places(root, [dumped()]))
    # A serializer of the user's may have unwrapped a secret, and put it anywhere.
    is_whole = could_mislead or len(places) < len(secrets)
    for container, key, secret in places:
        plain = _plain(container[key], secret, bytes_modes.get(id(secret), "utf8"))
        container[key] = orjson.Fragment(plain) if is_whole else {MARKER: keyring.encrypt(plain)}
    return dump_exactly({MARKER: keyring.encrypt(dump_exactly(root[0]))} if is_whole else root[0])


def unseal(keyring: Keyring, stored: str) -> str:
    if MARKER not in stored:
        return stored
    return dump_exactly(_unsealed(keyring, parse_exactly(stored))).decode()


def unseal_arguments(keyring: Keyring, stored: str, may_be_sealed: Callable[[str], bool]) -> str:
    """Only where an annotation expects a secret: elsewhere, what looks like one is just data."""
    if MARKER not in stored:
        return stored
    return dump_exactly(
        {
            name: _unsealed(keyring, part) if may_be_sealed(name) else part
            for name, part in parse_exactly(stored).items()
        }
    ).decode()


def _unsealed(keyring: Keyring, part: object) -> object:
    if isinstance(part, list):
        return [_unsealed(keyring, each) for each in part]
    if not isinstance(part, dict):
        return part
    if len(part) == 1 and isinstance(part.get(MARKER), str):
        return orjson.Fragment(keyring.decrypt(part[MARKER]))
    return {name: _unsealed(keyring, each) for name, each in part.items()}


def _secrets_in(value: object, bytes_mode: str) -> Iterator[tuple[object, str]]:
    """Each with the form in which the model around it reads bytes."""
    if isinstance(value, SECRET_TYPES):
        yield value, bytes_mode
    kind = type(value)
    config = getattr(kind, "model_config", getattr(kind, "__pydantic_config__", None))
    if isinstance(config, dict):
        bytes_mode = config.get("val_json_bytes", "utf8")
    for part in members(value):
        yield from _secrets_in(part, bytes_mode)


def _places(parsed: Any, dumped: Any) -> Iterator[tuple[Any, Any, Any]]:
    """The container and key in `parsed` of each secret in `dumped`, and that secret."""
    keys: Any
    if isinstance(parsed, dict) and isinstance(dumped, dict):
        keys, dumped = [*parsed], dumped.values()
    elif isinstance(parsed, list) and isinstance(dumped, list | tuple | Set | deque):
        keys = range(len(parsed))
    else:
        return
    for key, part in zip(keys, dumped, strict=False):
        if isinstance(part, SECRET_TYPES):
            yield parsed, key, part
        else:
            yield from _places(parsed[key], part)


def _plain(written: object, secret: Any, bytes_mode: Any) -> bytes:
    if written not in (MASK, "", str(secret)):  # by a serializer of the user's
        return dump_exactly(written)
    return pydantic_core.to_json(
        secret.get_secret_value(), by_alias=False, round_trip=True, bytes_mode=bytes_mode
    )
