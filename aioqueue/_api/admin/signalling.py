"""Reads the value of a signal that a person has typed."""

import json

from aioqueue._codec.refusal import Refusal
from aioqueue._core.errors import ConfigError
from aioqueue._tasks.declarations import Declarations


def stored_value(declarations: Declarations, signal: str, text: str) -> str:
    """If the app declares the signal, the value is checked and its secrets are encrypted."""
    text = text.strip() or "null"
    try:
        json.loads(text.encode(), parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"""Signal {signal}: the value must be JSON, as in {{"ok": true}} or "text": {error}"""
        ) from None
    if (values := declarations.signals.get(signal)) is None:
        return text
    try:
        return values.encode(values.decode(text))[0]
    except Refusal as refusal:
        raise ConfigError(f"Signal {signal}: the value {refusal}") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"it has no {constant}")
