"""Recognizes pydantic's secrets, which all print the same."""

from typing import Any

import pydantic

from aioqueue._codec.equality import members

SECRET_TYPES = (pydantic.SecretStr, pydantic.SecretBytes, pydantic.Secret)
MASK = "*" * 10


def holds_secret(value: object) -> bool:
    return isinstance(value, SECRET_TYPES) or any(map(holds_secret, members(value)))


def check_not_masked(key: str, arguments: dict[str, Any]) -> None:
    """A key with a secret's asterisks in it would be the same for every secret."""
    if MASK in key and holds_secret(arguments):
        raise ValueError("it prints a secret as asterisks. Return the secret, or a tuple with it.")
