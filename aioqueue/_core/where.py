"""The filter `where`: values that a job must have among its arguments or in its context."""

import json
from collections.abc import Iterable, Iterator, Mapping

from aioqueue._core import checks
from aioqueue._core.errors import ConfigError

ANY_NAME = "*"
_MISSING = object()


def read(where: object) -> dict[str, object]:
    """With JSON values, as a job would store them."""
    if not isinstance(where, Mapping):
        raise ConfigError(f'where must be a mapping such as {{"order_id": 7}}, not {where!r:.100}')
    return {checks.name("A name in where", name): _stored(name, where[name]) for name in where}


def parse(terms: Iterable[str]) -> dict[str, object]:
    """Reads `order_id=4711`, or `4711` for any name."""
    where: dict[str, object] = {}
    for term in terms:
        name, equals, value = term.strip().partition("=")
        if not equals or name.startswith('"'):
            name, value = ANY_NAME, term
        name, value = name.strip(), value.strip()
        if not name or not value:
            raise ConfigError(f"{term!r:.100} is neither like order_id=4711 nor a value")
        if len(value) > 1 and value[0] == value[-1] == '"':
            value = value[1:-1]
        if where.setdefault(name, value) != value:
            raise ConfigError(f"Give one value for {'any name' if name == ANY_NAME else name}")
    return where


def texts(where: Mapping[str, object]) -> list[str]:
    """What the JSON of every job that matches holds as a whole value."""
    plain = (value for value in where.values() if not isinstance(value, dict | list | float))
    return [_text(value) for value in plain]


def is_met(where: Mapping[str, object], holders: list[object], *, exact: bool) -> bool:
    def comparable(value: object) -> str:
        return _text(value) if exact else _text(value).lower()

    return all(
        comparable(wanted) in map(comparable, _named(name, holders))
        for name, wanted in where.items()
    )


def _named(name: str, holders: list[object]) -> Iterator[object]:
    if name == ANY_NAME:
        values = list(holders)
        for value in values:
            if isinstance(value, dict | list):
                values += value.values() if isinstance(value, dict) else value
            else:
                yield value
        return
    for value in holders:
        # A context variable's own name may hold a dot.
        for part in [name] if isinstance(value, dict) and name in value else name.split("."):
            value = value.get(part, _MISSING) if isinstance(value, dict) else _MISSING
        if value is not _MISSING:
            yield value


def _text(value: object) -> str:
    """What is typed has no type, so 7, 7.0 and "7" are the same."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, sort_keys=True)


def _stored(name: str, value: object) -> object:
    if value is None or type(value) in (str, int, float, bool):
        return value
    from pydantic_core import to_jsonable_python  # which no command needs

    try:
        return to_jsonable_python(value)
    except ValueError:
        raise ConfigError(f"where cannot compare {name} with a {type(value).__name__}") from None
