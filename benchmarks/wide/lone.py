"""One caller's enqueue, beside the least that PostgreSQL can do in its place."""

import time
from collections.abc import Awaitable, Callable

from aioqueue import AioQueue, enqueue
from benchmarks.checks import expect_rows, in_state
from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial

Write = Callable[[int], Awaitable[object]]

# The two sides take short turns, so that both meet the same disk.
TURN = 50
WARM_UP = 100
CREATE = "CREATE TABLE bare (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, number integer)"
INSERT = "INSERT INTO bare (number) VALUES ($1) RETURNING id"


async def lone_enqueue(trial: Trial) -> list[Figure]:
    jobs = AioQueue(trial.dsn)

    @jobs.task(name="plain")
    async def plain(number: int) -> None: ...

    await jobs.migrate()
    async with jobs, connected(trial.dsn) as caller:
        await caller.execute(CREATE)
        await settle(caller)

        def insert(number: int) -> Awaitable[object]:
            return caller.fetchval(INSERT, number)

        def in_transaction(write: Write) -> Write:
            async def transact(number: int) -> None:
                async with caller.transaction():
                    await write(number)

            return transact

        figures = await _compare("alone", trial.size, insert, lambda n: enqueue(plain, n))
        figures += await _compare(
            "in a transaction",
            trial.size,
            in_transaction(insert),
            in_transaction(lambda n: enqueue(plain.using(conn=caller), n)),
        )
        for what, rows in ("rows", "SELECT FROM bare"), ("jobs", in_state("ready")):
            await expect_rows(caller, f"{what} stored", rows, 2 * (WARM_UP + trial.size))
    return figures


async def _compare(label: str, count: int, insert: Write, submit: Write) -> list[Figure]:
    for write in insert, submit:
        await _time(write, range(WARM_UP))
    inserting = enqueueing = 0.0
    for first in range(0, count, TURN):
        numbers = range(first, min(first + TURN, count))
        inserting += await _time(insert, numbers)
        enqueueing += await _time(submit, numbers)
    return [
        Figure(f"{label}, bare INSERT", count / inserting, "rows/s"),
        Figure(f"{label}, enqueue", count / enqueueing, "jobs/s"),
        Figure(f"{label}, enqueue", 100 * inserting / enqueueing, "% of bare"),
    ]


async def _time(write: Write, numbers: range) -> float:
    began = time.monotonic()
    for number in numbers:
        await write(number)
    return time.monotonic() - began
