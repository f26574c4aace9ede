"""The passing of time in a test's own database."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import asyncpg

from aioqueue._store.connection.database import Database


class Timer(NamedTuple):
    """The query `list_timers` describes the kinds."""

    due_at: datetime
    kind: Literal["delay", "gate", "deadline"]
    now: datetime

    @property
    def left(self) -> timedelta:
        return self.due_at - self.now


async def install(database: Database) -> None:
    await database.fetch("install_time_skipping")


async def listed(database: Database, tasks: Sequence[str]) -> list[Timer]:
    return [Timer(*row) for row in await database.fetch("list_timers", tasks)]


async def skip(database: Database, duration: timedelta) -> None:
    tries = 100
    while True:
        try:
            await database.fetch("skip_time", duration // timedelta.resolution)
            return
        except asyncpg.LockNotAvailableError:
            if not (tries := tries - 1):
                raise
