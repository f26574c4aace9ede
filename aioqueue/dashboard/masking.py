"""Arguments and results as text of a bounded length, with their secrets hidden."""

import json
import re
from collections.abc import Iterator
from itertools import islice

MASK = "••••••"

_MOST_VALUES = 1000
_LONGEST_STRING = 2000
_DEEPEST = 64
_SECRET_PART = re.compile(
    r"passw|passphrase|passcode|secret|token|credential|authoriz|authoris|cookie|signature|bearer"
    r"|(api|access|private|signing|encryption|license|session)_?key|session_?id|card_?number"
    r"|(^|_)(auth|pass|pwd|pin|otp|totp|jwt|dsn|cvv|cvc|ssn|iban|salt)(_|$)"
)
_PASSWORD_IN_URL = re.compile(r"(://[^/\s:]*:)[^/\s]+@")
_SECRET_PARAMETER = re.compile(
    r"(?i)((?:password|pwd|secret|token|key|sig|signature)=)(?:'[^']*'|[^\s&;]+)"
)


def as_json(value: object) -> str:
    return json.dumps(_Copier().copy(value), indent=2, ensure_ascii=False)


def as_line(arguments: object) -> str:
    shown = _Copier().copy(arguments)
    named = shown.items() if isinstance(shown, dict) else [("arguments", shown)]
    return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in named)


def without_secrets_of(text: str, arguments: object) -> str:
    """For text that was made from a job's arguments, as a limit's key is."""
    copier = _Copier()
    copier.copy(arguments)
    secrets = islice(_leaves(copier.hidden), _MOST_VALUES)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _masked(text)


class _Copier:
    def __init__(self) -> None:
        self.hidden: list[object] = []
        self._room = _MOST_VALUES

    def copy(self, value: object, name: str = "", depth: int = 0) -> object:
        self._room -= 1
        if _looks_secret(name):
            self.hidden.append(value)
            return MASK
        match value:
            case str():
                return _shortened(_masked(value))
            case dict() | list() if depth == _DEEPEST:
                return "…"
            case [str(label), labelled]:  # a header, or an item of a mapping
                return [self.copy(label), self.copy(labelled, label, depth + 1)]
            case list():
                items = [self.copy(item, "", depth + 1) for item in value if self._room > 0]
                left_out = len(value) - len(items)
                return [*items, f"… {left_out:,} more"] if left_out else items
            case dict():
                kept = [
                    (_shortened(_masked(key)), self.copy(item, key, depth + 1))
                    for key, item in value.items()
                    if self._room > 0
                ]
                left_out = len(value) - len(kept)
                return dict([*kept, ("…", f"{left_out:,} more")] if left_out else kept)
        return value


def _masked(text: str) -> str:
    """Hides the secrets of URLs and connection strings."""
    text = _PASSWORD_IN_URL.sub(rf"\1{MASK}@", text)
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", text)


def _looks_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name[:_LONGEST_STRING])
    return _SECRET_PART.search(words.lower()) is not None


def _shortened(text: str) -> str:
    left_out = len(text) - _LONGEST_STRING
    return f"{text[:_LONGEST_STRING]}… {left_out:,} more characters" if left_out > 0 else text


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)
