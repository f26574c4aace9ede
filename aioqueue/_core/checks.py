"""Checks for the values that users hand to settings, tasks and policies."""

import difflib
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from aioqueue._core.errors import ConfigError

Duration = float | timedelta

LONGEST_NAME = 200
_LONGEST_DURATION = timedelta(days=365_000).total_seconds()


def seconds(what: str, value: object, *, positive: bool = False, clamps: bool = False) -> float:
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ConfigError(f"{what} must be seconds or a timedelta, not {value!r}")
    if clamps and number < 0:
        return 0.0
    if not 0 <= number <= _LONGEST_DURATION or (positive and number == 0):
        lowest = "more than zero" if positive else "zero or more"
        raise ConfigError(f"{what} must be {lowest} and under 1,000 years, not {value!r}")
    return float(number)


def integer(what: str, value: object, lowest: int, highest: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not lowest <= value <= highest:
        raise ConfigError(
            f"{what} must be a whole number from {lowest:,} to {highest:,}, not {value!r}"
        )
    return int(value)


def flag(what: str, value: object) -> None:
    if not isinstance(value, bool):
        raise ConfigError(f"{what} must be True or False, not {value!r}")


def priority(value: object) -> int:
    return integer("priority", value, -(2**31))


def row_id(value: object) -> int:
    return integer("An id", value, 1, 2**63 - 1)


def moment(what: str, value: object) -> datetime:
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise ConfigError(f"{what} must be a datetime with a time zone, not {value!r}")
    try:
        return value.astimezone(UTC)
    except OverflowError:
        raise ConfigError(f"{what} is out of range: {value!r}") from None


def name(what: str, value: object) -> str:
    text = value.strip() if isinstance(value, str) else ""
    if not 0 < len(text) <= LONGEST_NAME or not text.isprintable():
        raise ConfigError(
            f"{what} must be 1 to {LONGEST_NAME} printable characters, not {value!r:.100}"
        )
    return text


def queue_name(value: object) -> str:
    text = name("A queue's name", value)
    if "*" in text or "," in text:
        raise ConfigError(f'A queue\'s name cannot hold "*" or ",", as {text!r} does')
    return text


def queue_pattern(value: object) -> str:
    text = name("A queue's name", value)
    if "*" in text[:-1] or "," in text:
        raise ConfigError(f'{text!r} is not a queue\'s name, "prefix*" or "*"')
    return text


def choice(what: str, value: object, choices: Iterable[str]) -> str:
    text = str(value).strip().lower()
    if text not in choices:
        raise ConfigError(f"{what} must be one of {', '.join(choices)}, not {value!r}")
    return text


def error_types(what: str, value: object) -> tuple[type[BaseException], ...]:
    types = tuple(value) if isinstance(value, tuple | list | set) else (value,)
    if not all(isinstance(each, type) and issubclass(each, BaseException) for each in types):
        raise ConfigError(f"{what} must be an exception class or several, not {value!r}")
    return types


def suggestion(mistake: str, choices: Iterable[str]) -> str:
    matches = difflib.get_close_matches(mistake, list(choices), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""
