"""Deletes finished jobs and spent bookkeeping."""

from aioqueue._store.connection.database import Database

MOST_BYTES = 64 * 2**20
"""Of stored arguments, errors and results, in one transaction."""


async def clear_finished(
    database: Database,
    age: float,
    most_jobs: int,
    most_bytes: int = MOST_BYTES,
    *,
    is_janitor: bool = False,
) -> tuple[int, bool]:
    """Returns how many jobs it deleted, and whether there are more."""
    [(cleared, has_more)] = await database.fetch(
        "clear_finished", age, most_jobs, most_bytes, is_janitor
    )
    return cleared, has_more


async def clear_leftovers(database: Database, age: float | None, batch_size: int) -> int:
    """Returns the most rows taken from one table."""
    return int(await database.fetch_value("clear_leftovers", age, batch_size))


async def sweep_unique_keys(database: Database, after_key: str, batch_size: int) -> str:
    """Returns the `after_key` to go on with."""
    return str(await database.fetch_value("sweep_unique_keys", after_key, batch_size))
