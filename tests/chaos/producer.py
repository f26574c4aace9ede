"""Enqueues its share of the jobs at a steady pace, or as fast as the workers keep up.

Run as: python -m tests.chaos.producer FIRST_TOKEN JOBS SECONDS SEED
"""

import asyncio
import itertools
import random
import sys
import time
from contextlib import asynccontextmanager

from pydantic import SecretStr

from tests.chaos.app import jobs, options, tasks, workflows
from tests.chaos.app.recording import gauges, is_calm
from tests.chaos.caller import Caller, cancel
from tests.support.ledger import note

ROUND = 1000
"""Jobs, of all kinds, without the children, callbacks and handlers that they make."""
_MOST_OPEN_ROUNDS = 30
"""A round stays open until it has its results. Without a bound, a slow machine's backlog would
have ever more callers polling, which slows it further."""
_SECRET = SecretStr(options.SECRET)


class Producer:
    def __init__(self, first_token, seed):
        self._chance = random.Random(seed)
        self._call = Caller(first_token, self._chance)

    async def play_round(self):
        await asyncio.gather(*self._queueing(), *self._options(), *self._workflows())

    def _queueing(self):
        """Of 974 jobs."""
        call, key, plain = self._call, self._chance.randrange, (tasks.plain,)
        rate_key = key(50)
        return [
            call.in_bulk([plain] * 728 + [(tasks.plain.using(delay=0.5, queue="b"),)] * 20),
            call.in_bulk([(tasks.limited, key(5)) for _ in range(30)]),
            call.in_bulk(
                [(tasks.rated, rate_key)] * 12 + [(tasks.limited_and_rated, rate_key)] * 6
            ),
            call.in_bulk([(tasks.flaky,)] * 2 + [(tasks.slow,)] * 2 + [(tasks.threaded,)] * 6),
            call.in_bulk([(tasks.ordered, key(10))] * 8),
            call.in_bulk([(tasks.fair, 0)] * 15 + [(tasks.fair, key(100)) for _ in range(15)]),
            call.in_bulk([(tasks.fair_and_limited, key(3)) for _ in range(12)]),
            *(call.singly(tasks.plain) for _ in range(79)),
            *(call.singly(tasks.limited.using(priority=-key(2)), key(5)) for _ in range(10)),
            *(call.singly(tasks.unique, key(4)) for _ in range(4)),
            call.as_batch([plain] * 15 + [(tasks.limited, key(5))] * 3, fails=key(4) == 0),
            call.in_transaction([(tasks.limited, 0), *[plain] * 4]),
            call.in_transaction([(tasks.limited, 0), plain], commits=False),
            self._await_result([plain]),
        ]

    def _options(self):
        """Of 16 jobs."""
        call, key = self._call, self._chance.randrange
        return [
            self._await_result([(options.chunked,)] * 8),
            self._await_secret(),
            call.singly(options.failing, has_context=True),
            call.singly(options.stuck if key(50) == 0 else options.recovering),
            call.in_bulk([(options.expiring, key(1000))] * 5),
        ]

    def _workflows(self):
        """Of 10 jobs."""
        call = self._call
        return [
            call.singly(workflows.stepping, _SECRET, has_context=True),
            call.singly(workflows.parent, has_context=True),
            call.in_bulk([(workflows.paying,), (workflows.scanning,)]),
            self._converse(),
            self._make_graph(),
            self._cancel(),
        ]

    async def keep_slots_held(self):
        """However few the jobs, a fault then finds its worker in the middle of some."""
        for number in itertools.takewhile(lambda _: not is_calm(), itertools.count()):
            await self._call.in_bulk(
                [(tasks.lingering, self._chance.randrange(100)), (tasks.slow,)]
            )
            if number % 20 == 0:
                await self._call.in_bulk([(tasks.holding, self._chance.randrange(10**9))] * 2)
            await asyncio.sleep(0.2)

    async def _await_result(self, wanted):
        token, job = self._chance.choice(await self._call.in_bulk(wanted))
        note("result", job.id, token * 3, await job.result())

    async def _await_secret(self):
        token, job = await self._call.singly(options.in_child, _SECRET, has_context=True)
        note("result", job.id, f"{options.SECRET} {token}", (await job.result()).get_secret_value())

    async def _converse(self):
        """The signals come before the job's waits, during them and as they time out."""
        call = self._call
        token, _ = await call.surely(workflows.listening)

        async def some_time(sending):
            await asyncio.sleep(self._chance.uniform(0, 3 * workflows.SIGNAL_TIMEOUT))
            await sending

        await asyncio.gather(
            some_time(call.signal(token)),
            some_time(call.signal_in_transaction(token, commits=self._chance.random() < 0.5)),
        )
        await call.signal(token, workflows.LAST)

    async def _make_graph(self):
        call, wanted = self._call, [(tasks.flaky,), (tasks.plain,)]
        if self._chance.random() < 0.5:
            return await call.in_transaction(wanted, then=workflows.dependent)
        made = [job for _, job in await call.in_bulk(wanted)]
        await asyncio.sleep(self._chance.uniform(0, 0.2))  # they may be ending just now
        _, last = await call.singly(workflows.dependent.using(after=made))
        return note("graph", last.id, [job.id for job in made])

    async def _cancel(self):
        _, job = await self._call.surely(self._chance.choice([tasks.endless, workflows.guardian]))
        await self._call.singly(workflows.forsaken.using(after=[job]))
        await asyncio.sleep(self._chance.uniform(0, 0.2))
        await cancel(job)


async def produce(first_token, count, seconds, seed):
    producer, rounds, began = Producer(first_token, seed), -(-count // ROUND), time.monotonic()
    room = asyncio.Semaphore(_MOST_OPEN_ROUNDS)
    async with jobs, asynccontextmanager(gauges)():
        async with asyncio.TaskGroup() as group:
            group.create_task(producer.keep_slots_held())
            for number in range(rounds):
                await asyncio.sleep(began + seconds * number / rounds - time.monotonic())
                await room.acquire()
                round_ = group.create_task(producer.play_round())
                round_.add_done_callback(lambda _: room.release())
        await asyncio.sleep(1)  # for a reading of the gauges at rest


if __name__ == "__main__":
    first_token, count, seconds, seed = sys.argv[1:]
    asyncio.run(produce(int(first_token), int(count), float(seconds), f"{seed}/{first_token}"))
