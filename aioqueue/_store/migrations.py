"""Installs and upgrades the schema."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path

import asyncpg

from aioqueue._core.errors import DatabaseUnavailableError, SchemaError
from aioqueue._store import sql
from aioqueue._store.connection.connector import CONNECTION_ERRORS, describe
from aioqueue._store.connection.database import Database

_TIMEOUT = 3600


@cache
def _migrations() -> dict[int, Path]:
    directories = sorted((sql.ROOT / "migrations").iterdir())
    return {int(path.name.partition("_")[0]): path for path in directories if path.is_dir()}


def script(schema: str) -> str:
    """One statement that applies the migrations that a database lacks, and then the functions."""
    latest = max(_migrations())
    compatibility = tomllib.loads(sql.read("migrations/compatibility.toml"))
    functions = _concatenate(sql.ROOT / "functions")
    steps = [
        _fill("step", version=version, body=_concatenate(directory))
        for version, directory in _migrations().items()
    ]
    text = _fill(
        "frame",
        latest=latest,
        oldest_supported=compatibility[str(latest)],
        steps="\n".join(steps),
        functions=functions,
        checksum=hashlib.sha256(functions.encode()).hexdigest(),
    )
    return sql.for_schema(text, schema)


def _concatenate(directory: Path) -> str:
    return "\n".join(path.read_text("utf-8") for path in sorted(directory.rglob("*.sql")))


def _fill(template: str, **values: object) -> str:
    return sql.read(f"migrations/{template}.sql").format(**values)


async def migrate(database: Database) -> None:
    connection = await database.connector.connect()
    try:
        # A later statement must see what the migration that held the lock before has made.
        await connection.execute(sql.query("begin_migration", database.schema))
        await connection.execute(script(database.schema), timeout=_TIMEOUT)
        await connection.execute("COMMIT")
    except CONNECTION_ERRORS as error:
        raise DatabaseUnavailableError(f"Lost PostgreSQL: {describe(error)}") from error
    except asyncpg.PostgresError as error:
        raise SchemaError(f"Cannot migrate the schema {database.schema!r}: {error}") from None
    finally:
        connection.terminate()
    await check(database)


async def check(database: Database) -> None:
    try:
        [(version, installed_as)] = await database.fetch("get_schema_version")
    except (asyncpg.UndefinedTableError, asyncpg.InvalidSchemaNameError):
        version = installed_as = None
    except asyncpg.InsufficientPrivilegeError as error:
        raise SchemaError(f"Cannot use the schema {database.schema!r}: {error}") from None
    if installed_as not in (None, database.schema):
        raise SchemaError(
            f"The schema {database.schema!r} was installed as {installed_as!r}, and only works "
            "under that name. Rename it back."
        )
    needed = max(_migrations())
    if version is None or version < needed:
        state = "is not installed" if version is None else f"is at version {version} of {needed}"
        option = "" if database.schema == "aioqueue" else f" --schema '{database.schema}'"
        raise SchemaError(
            f"The schema {database.schema!r} {state}. "
            f"Run `python -m aioqueue migrate{option}` or `await jobs.migrate()`."
        )
    if version > needed:
        raise SchemaError(
            f"The schema {database.schema!r} is at version {version}, newer than the {needed} "
            "that this code knows. Upgrade aioqueue."
        )
