"""Moves waiting jobs towards ready."""

from collections.abc import Sequence
from typing import Any

from aioqueue._store import sql
from aioqueue._store.connection.database import Database


async def dispatch(database: Database, batch_size: int) -> tuple[bool, float | None]:
    [(moved, next_in)] = await database.fetch("dispatch_jobs", batch_size)
    return moved, next_in


async def adopt(database: Database, tasks: Sequence[str], queues: Sequence[str], most: int) -> int:
    return int(await database.fetch_value("adopt_jobs", tasks, queues, most))


async def apply_terms(
    database: Database, terms: dict[str, Any], after: str, batch_size: int
) -> str | None:
    last_key: str | None = await database.fetch_value(
        "apply_terms", sql.json(terms), after, batch_size
    )
    return last_key
