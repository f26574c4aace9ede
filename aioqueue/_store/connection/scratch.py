"""Throwaway databases, for users' tests."""

import secrets

import asyncpg

from aioqueue._core.errors import ConfigError
from aioqueue._store.connection.connector import Connector


async def create(connector: Connector) -> tuple[str, str]:
    """Returns the new database's name and DSN."""
    name = f"aioqueue_test_{secrets.token_hex(8)}"
    await _execute(connector, f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
    assert connector.dsn
    return name, connector.dsn.with_database(name)


async def drop(connector: Connector, name: str) -> None:
    await _execute(connector, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


async def _execute(connector: Connector, statement: str) -> None:
    connection = await connector.connect()
    try:
        await connection.execute(statement)
    except asyncpg.InsufficientPrivilegeError as error:
        raise ConfigError(f"Tests need a user who may create databases: {error}") from None
    finally:
        await connection.close()
