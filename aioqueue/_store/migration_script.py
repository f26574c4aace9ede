"""Assembles the migrations and functions into the one statement that `migrate` runs."""

import hashlib
import re
import tomllib
from functools import cache
from pathlib import Path

from aioqueue._store import sql

PATIENCE = 600
"""The seconds for which a migration keeps trying to get its locks."""


@cache
def _oldest_supported() -> dict[int, int]:
    """For each version, the oldest version whose code can run on it."""
    listed = tomllib.loads(sql.read("migrations/compatibility.toml"))
    return {int(version): oldest for version, oldest in listed.items()}


def latest_version() -> int:
    return max(_oldest_supported())


def script(schema: str) -> str:
    """Applies the migrations that a database lacks, and then installs the functions."""
    latest = latest_version()
    steps = "\n".join(map(_step, range(1, latest + 1)))
    functions = _concatenate(sql.ROOT / "functions")
    text = _fill(
        "frame",
        latest=latest,
        oldest_supported=_oldest_supported()[latest],
        patience=PATIENCE,
        tables=" ".join(re.findall(r"CREATE TABLE aioqueue\.(\w+)", steps)),
        steps=steps,
        functions=functions,
        checksum=hashlib.sha256(functions.encode()).hexdigest(),
        grants=_fill("extend_grants"),
    )
    return sql.for_schema(text, schema)


def _step(version: int) -> str:
    [directory] = (sql.ROOT / "migrations").glob(f"{version:03}_*")
    body = _concatenate(directory)
    oldest = _oldest_supported()[version]
    if oldest > _oldest_supported().get(version - 1, oldest):
        body = _fill("retire_old_code", version=version, oldest_supported=oldest) + "\n" + body
    return _fill("step", version=version, body=body)


def _concatenate(directory: Path) -> str:
    return "\n".join(path.read_text("utf-8") for path in sorted(directory.rglob("*.sql")))


def _fill(template: str, **values: object) -> str:
    return sql.read(f"migrator/{template}.sql").format(**values)
