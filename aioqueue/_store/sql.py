"""Loads the SQL files, which are written for a schema named aioqueue."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import orjson

_PACKAGE = Path(__file__).parents[1]
ROOT = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"
"""Inside the package in a wheel, and beside it in a checkout."""


def read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def for_schema(text: str, schema: str) -> str:
    return re.sub(r"\baioqueue(?=\.|;)", f'"{schema}"', text)


@cache
def query(name: str, schema: str) -> str:
    text = read(f"queries/{name}.sql")
    return for_schema(re.sub(r"(?m)^\s*--.*\n", "", text), schema)


def numbers(values: Sequence[float]) -> str:
    """An array literal, which any driver binds fast, and without looking its type up."""
    return f"{{{orjson.dumps(values)[1:-1].decode()}}}"


def read_numbers(listed: str | None) -> list[Any]:
    """Reads an array of numbers that a query has returned as JSON. Null reads as empty.

    Otherwise asyncpg would look its type up on each new connection, which is slow. It also sets
    `jit` for that, perhaps on a session that a pooler then gives away.
    """
    return orjson.loads(listed) if listed else []


def texts(values: Iterable[str]) -> str:
    """For the function `split`. Drivers bind one text many times faster than an array of them.

    Neither a name nor JSON can hold this control character. PostgreSQL searches for a run of
    them in strides of its length, which tells on a large payload.
    """
    return ("\x1f" * 8).join(values)


def json(value: object) -> str | None:
    """Bound as text and cast, so that a JSON codec on the connection cannot encode it again."""
    return None if value is None else orjson.dumps(value).decode()
