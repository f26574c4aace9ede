"""Enqueues its share of the jobs at a steady pace, and writes down every answer that it gets.

Run as: python -m tests.chaos.producer FIRST_TOKEN JOBS SECONDS SEED
"""

import asyncio
import itertools
import os
import random
import sys
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncpg

from aioqueue import DatabaseUnavailableError, EnqueueError, enqueue, enqueue_batch, enqueue_many
from aioqueue._store.connection.failures import CONNECTION_ERRORS
from tests.chaos import app
from tests.chaos.fleet import CALM
from tests.support.ledger import VARIABLE, note

ROUND = 500
"""Jobs, of all kinds."""


class Producer:
    """A job's first argument is a token that no other call uses."""

    def __init__(self, first_token, seed):
        self._tokens = itertools.count(first_token)
        self._chance = random.Random(seed)

    async def play_round(self):
        key = self._chance.randrange
        rate_key = key(50)
        await asyncio.gather(
            self._in_bulk([(app.plain,)] * 252 + [(app.plain.using(delay=0.5, queue="b"),)] * 20),
            self._in_bulk([(app.limited, key(5)) for _ in range(30)]),
            self._in_bulk([(app.rated, rate_key)] * 12 + [(app.limited_and_rated, rate_key)] * 6),
            self._in_bulk([(app.flaky,)] * 2 + [(app.slow,)] * 2 + [(app.threaded,)] * 6),
            self._in_bulk([(app.ordered, key(10))] * 8),
            self._in_bulk([(app.fair, 0)] * 15 + [(app.fair, key(100)) for _ in range(15)]),
            self._in_bulk([(app.fair_and_limited, key(3)) for _ in range(12)]),
            *(self._singly(app.plain) for _ in range(80)),
            *(self._singly(app.limited.using(priority=-key(2)), key(5)) for _ in range(10)),
            *(self._singly(app.unique, key(4)) for _ in range(4)),
            self._as_batch([(app.plain,)] * 15 + [(app.limited, key(5))] * 3, fails=key(4) == 0),
            self._in_transaction(5, commits=True),
            self._in_transaction(2, commits=False),
            self._await_result(),
            self._cancel(),
        )

    async def keep_slots_held(self):
        """However few the jobs, a fault then finds its worker in the middle of some."""
        while not Path(os.environ[VARIABLE], CALM).exists():
            await self._singly(app.lingering, self._chance.randrange(100))
            await asyncio.sleep(0.2)

    def _prepare(self, wanted):
        tokens = [next(self._tokens) for _ in wanted]
        pairs = zip(tokens, wanted, strict=True)
        return tokens, [task.prepare(token, *more) for token, (task, *more) in pairs]

    async def _record(self, tokens, enqueuing):
        try:
            answer = await enqueuing
        except EnqueueError as error:
            note("refused" if "was not stored" in str(error) else "in doubt", tokens)
            return None
        made = answer if isinstance(answer, list) else getattr(answer, "jobs", [answer])
        _acknowledge(tokens, made)
        return answer

    async def _in_bulk(self, wanted):
        while True:
            tokens, calls = self._prepare(wanted)
            if await self._record(tokens, enqueue_many(calls)):
                return

    async def _singly(self, task, *more):
        while True:
            token = next(self._tokens)
            job = await self._record([token], enqueue(task, token, *more))
            if job and not job.duplicate:
                return token, job
            if job:  # try again once its twin has had time to end
                await asyncio.sleep(0.1)
                more = (self._chance.randrange(1000),)

    async def _as_batch(self, wanted, *, fails):
        while True:
            tokens, calls = self._prepare([*wanted, (app.doomed if fails else app.flaky,)])
            callbacks = {
                f"on_{event}": app.callback.prepare(tokens[0], event)
                for event in ("success", "failure", "finish")
            }
            if batch := await self._record(tokens, enqueue_batch(calls, **callbacks)):
                note("batch", tokens[0], [job.id for job in batch.jobs], fails)
                return

    async def _in_transaction(self, count, *, commits):
        while True:
            tokens, calls = self._prepare([(app.limited, 0), *[(app.plain,)] * (count - 1)])
            try:
                async with _connection() as connection:
                    await connection.execute("BEGIN")
                    made = await enqueue_many(calls, conn=connection)
                    await asyncio.sleep(0.05)  # so that higher ids commit first
                    await connection.execute("COMMIT" if commits else "ROLLBACK")
            except (*CONNECTION_ERRORS, asyncpg.PostgresError):
                note("in doubt" if commits else "refused", tokens)
                await asyncio.sleep(0.5)
            else:
                return _acknowledge(tokens, made) if commits else note("refused", tokens)

    async def _await_result(self):
        token, job = await self._singly(app.plain)
        note("result", job.id, token * 3, await job.result())

    async def _cancel(self):
        # It is unique, so a second try finds one that was left in doubt and would never end.
        token, job = next(self._tokens), None
        while not job:
            with suppress(EnqueueError):
                job = await enqueue(app.endless, token)
        note("acknowledged", [(token, job.id, False)])
        await asyncio.sleep(self._chance.uniform(0, 0.2))
        while True:
            with suppress(DatabaseUnavailableError):
                return await job.cancel()
            await asyncio.sleep(0.2)


def _acknowledge(tokens, made):
    pairs = list(zip(tokens, made, strict=True))
    note("acknowledged", [(token, job.id, job.duplicate) for token, job in pairs])


@asynccontextmanager
async def _connection():
    connection = await asyncpg.connect(os.environ["AIOQUEUE_DSN"], timeout=5, command_timeout=5)
    try:
        yield connection
    finally:
        connection.terminate()


async def produce(first_token, count, seconds, seed):
    producer, rounds, began = Producer(first_token, seed), -(-count // ROUND), time.monotonic()
    async with app.jobs, asynccontextmanager(app.gauges)():
        async with asyncio.TaskGroup() as group:
            group.create_task(producer.keep_slots_held())
            for number in range(rounds):
                await asyncio.sleep(began + seconds * number / rounds - time.monotonic())
                group.create_task(producer.play_round())
        await asyncio.sleep(1)  # for a reading of the gauges at rest


if __name__ == "__main__":
    first_token, count, seconds, seed = sys.argv[1:]
    asyncio.run(produce(int(first_token), int(count), float(seconds), f"{seed}/{first_token}"))
