"""Installs and upgrades the schema, and checks that this code can run on it."""

from typing import Any

import asyncpg

from aioqueue._core.errors import DatabaseUnavailableError, SchemaError
from aioqueue._core.logs import log
from aioqueue._store import sql
from aioqueue._store.connection.database import Database
from aioqueue._store.connection.failures import CONNECTION_ERRORS, describe
from aioqueue._store.migration_script import latest_version, script

_TIMEOUT = 3600


async def migrate(database: Database) -> None:
    connection = await database.connector.connect()
    connection.add_log_listener(_log_warning)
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


def _log_warning(connection: object, message: Any) -> None:
    if message.severity_en == "WARNING":
        log.warning(message.message)


async def check(database: Database) -> None:
    try:
        rows = await database.fetch("get_schema_version")
    except asyncpg.UndefinedTableError, asyncpg.InvalidSchemaNameError:
        rows = []
    except asyncpg.InsufficientPrivilegeError as error:
        raise SchemaError(f"Cannot use the schema {database.schema!r}: {error}") from None
    version, oldest_supported, installed_as = rows[0] if rows else (0, 0, database.schema)
    if installed_as != database.schema:
        raise SchemaError(
            f"The schema {database.schema!r} was installed as {installed_as!r}, and only works "
            "under that name. Rename it back."
        )
    needed = latest_version()
    if version < needed:
        state = f"is at version {version} of {needed}" if version else "is not installed"
        option = "" if database.schema == "aioqueue" else f" --schema '{database.schema}'"
        raise SchemaError(
            f"The schema {database.schema!r} {state}. "
            f"Run `python -m aioqueue migrate{option}` or `await jobs.migrate()`."
        )
    if needed < oldest_supported:
        raise SchemaError(
            f"The schema {database.schema!r} is at version {version}, which needs code written for "
            f"version {oldest_supported} or later, and this code is for {needed}. Upgrade aioqueue."
        )
