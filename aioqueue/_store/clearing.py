"""Deletes finished jobs and spent bookkeeping."""

from aioqueue._store.connection.database import Database


async def clear_finished(database: Database, age: float, batch_size: int) -> int:
    return int(await database.fetch_value("clear_finished", age, batch_size))


async def clear_leftovers(database: Database, age: float | None, batch_size: int) -> int:
    """Returns the most rows taken from one table."""
    return int(await database.fetch_value("clear_leftovers", age, batch_size))


async def sweep_unique_keys(database: Database, after_key: str, batch_size: int) -> str:
    """Returns the `after_key` to go on with."""
    return str(await database.fetch_value("sweep_unique_keys", after_key, batch_size))
