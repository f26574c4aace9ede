"""Ways to see that the work was really done."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Iterable

import asyncpg

from benchmarks.scenario import CheckFailed, expect

SLOW_POLL = 0.1


def in_state(state: str) -> str:
    return f"SELECT FROM aioqueue.job_states WHERE state = '{state}'"


async def count(database: asyncpg.Connection, rows: str) -> int:
    return await database.fetchval(f"SELECT count(*) FROM ({rows}) AS counted")


async def any_rows(database: asyncpg.Connection, rows: str) -> bool:
    return await database.fetchval(f"SELECT EXISTS ({rows})")


async def expect_rows(database: asyncpg.Connection, what: str, rows: str, wanted: int) -> None:
    expect(what, await count(database, rows), wanted)


async def until_none(database: asyncpg.Connection, rows: str, pause: float = 0.002) -> float:
    """Polls until a query gives no rows, and gives the time at which that was so."""
    while True:
        # A query sees the moment it began, however long its scan takes.
        asked = time.monotonic()
        if not await any_rows(database, rows):
            return asked
        if (took := time.monotonic() - asked) > SLOW_POLL:
            print(f"A poll took {took:.2f} s, which a drain's time may include", file=sys.stderr)
        await asyncio.sleep(pause)


async def until_count(database: asyncpg.Connection, rows: str, wanted: int) -> None:
    while await count(database, rows) != wanted:
        await asyncio.sleep(0.05)


def expect_each_ran(numbers: Iterable[int], jobs: int, times: int = 1) -> None:
    runs = Counter(numbers)
    if wrong := [number for number in range(jobs) if runs[number] != times]:
        raise CheckFailed(
            f"{len(wrong)} jobs did not run {times}x; job {wrong[0]} ran {runs[wrong[0]]}x"
        )
    expect("runs", runs.total(), jobs * times)
