"""The faults, and their seeded order. Faults on different targets overlap."""

import asyncio
import json
import random
import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import asyncpg

from tests.support.waiting import until

ENDS_A_PROCESS = ("kill", "stop", "sleep")
ENDS_SESSIONS = ("restart", "crash", "terminate")
_ON_MORTAL_WORKERS = ("kill", "stop")
_ON_WORKERS = ("freeze", "sleep", "cut_before", "cut_after", "arrive_late")
_ON_ANY_PROCESS = ("half_open",)
_ON_THE_SERVER = ("restart", "crash", "terminate", "exhaust", "block")
KINDS = _ON_MORTAL_WORKERS + _ON_WORKERS + _ON_ANY_PROCESS + _ON_THE_SERVER

_PAST_PRUNING = 14
"""Seconds. A silent process is pruned after 8 to 12."""


@dataclass
class Fault:
    kind: str
    pid: int | None
    began: float
    ended: float = float("inf")


class Faults:
    def __init__(self, server, fleet, seed):
        self.history = []
        self._server, self._fleet, self._seed = server, fleet, seed
        self._turns = defaultdict(asyncio.Lock)

    async def inflict(self, count, spacing):
        chance, deck = random.Random(self._seed), []
        kinds = [kind for kind in KINDS if kind != "sleep" or sys.platform == "linux"]
        async with asyncio.TaskGroup() as group:
            for _ in range(count):
                deck = deck or chance.sample(kinds, len(kinds))
                kind = deck.pop()
                await asyncio.sleep(spacing * chance.uniform(0.5, 1.5))
                target = chance.choice(self._targets(kind))
                group.create_task(self._apply(kind, target, random.Random(chance.random())))

    def _targets(self, kind):
        if kind in _ON_MORTAL_WORKERS:
            return self._fleet.mortal_workers
        if kind in _ON_WORKERS:
            return self._fleet.workers
        return self._fleet.workers + self._fleet.producers if kind in _ON_ANY_PROCESS else [None]

    async def _apply(self, kind, target, chance):
        async with self._turns[target and target.name]:
            if kind in ENDS_A_PROCESS:
                await target.until_in_mid_job(patience=10)
            fault = Fault(kind, target and target.process.pid, time.time())
            self.history.append(fault)
            await getattr(self, kind)(target, chance)
            fault.ended = time.time()

    async def kill(self, worker, chance):
        worker.kill()
        worker.start()

    async def stop(self, worker, chance):
        worker.process.terminate()
        await until(lambda: worker.has_exited, timeout=90)
        worker.start()

    async def freeze(self, worker, chance):
        worker.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(_PAST_PRUNING)
        worker.process.send_signal(signal.SIGCONT)

    async def sleep(self, worker, chance):
        """Its machine does: the process stands still, and not even its kernel answers."""
        worker.proxy.unplug()
        await self.freeze(worker, chance)
        worker.proxy.restore()

    async def cut_before(self, worker, chance):
        await self._cut("before", worker, chance)

    async def cut_after(self, worker, chance):
        await self._cut("after", worker, chance)

    async def arrive_late(self, worker, chance):
        await self._cut("late", worker, chance)

    async def _cut(self, when, worker, chance):
        """Five of the worker's exchanges, which settle and claim, and five inserts."""
        producer = chance.choice(self._fleet.producers)
        for _ in range(5):
            traps = [worker.proxy.cut(when, b'"results"'), producer.proxy.cut(when, b'{"token":')]
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await asyncio.gather(*(trap.sprung.wait() for trap in traps))
            await asyncio.sleep(chance.uniform(0, 0.3))
            for trap in traps:
                trap.release.set()

    async def half_open(self, member, chance):
        member.proxy.silence()
        await asyncio.sleep(_PAST_PRUNING)
        member.proxy.restore()

    async def restart(self, _, chance):
        await self._take_down("fast", chance.uniform(0, 2))

    async def crash(self, _, chance):
        await self._take_down("immediate", chance.choice([0, 0, 10]))

    async def _take_down(self, mode, seconds):
        await asyncio.to_thread(self._server.stop, mode)
        await asyncio.sleep(seconds)
        await asyncio.to_thread(self._server.start)

    async def terminate(self, _, chance):
        db = await asyncpg.connect(self._server.dsn())
        sessions = "SELECT pid FROM pg_stat_activity WHERE application_name = 'aioqueue'"
        for _ in range(20):
            if rows := await db.fetch(sessions):
                await db.execute("SELECT pg_terminate_backend($1)", chance.choice(rows)[0])
            await asyncio.sleep(0.05)
        await db.close()

    async def exhaust(self, _, chance):
        """Takes every connection that is free."""
        taken = []
        with suppress(asyncpg.TooManyConnectionsError):
            while True:
                taken.append(await asyncpg.connect(self._server.dsn()))
        await asyncio.sleep(2)
        await asyncio.gather(*(connection.close() for connection in taken))
        await asyncio.sleep(0.5)  # for their backends to exit

    async def block(self, _, chance):
        """Whichever worker claims this job has its loop blocked."""
        db = await asyncpg.connect(self._server.dsn())
        arguments = json.dumps({"token": -len(self.history), "seconds": _PAST_PRUNING})
        await db.execute("SELECT aioqueue.enqueue('blocking', $1::text, priority => -1)", arguments)
        await db.close()
