"""Deletes finished jobs and spent bookkeeping."""

from aioqueue._store.database import Database


async def clear_finished(database: Database, age: float, batch_size: int) -> int:
    return int(await database.fetch_value("clear_finished", age, batch_size))


async def clear_leftovers(
    database: Database, age: float | None, batch_size: int, after_key: str = ""
) -> tuple[int, str]:
    """Returns the most rows taken from one table, and the `after_key` to go on with."""
    [(cleared, after_key)] = await database.fetch("clear_leftovers", age, batch_size, after_key)
    return cleared, after_key
