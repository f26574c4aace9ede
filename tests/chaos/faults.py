"""The faults, and their seeded order. Faults on different targets overlap."""

import asyncio
import json
import random
import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

import asyncpg

from tests.chaos.app.options import POISON_QUEUE
from tests.support import shortage
from tests.support.proxy import CLAIM
from tests.support.waiting import until

KILLS_A_PROCESS = ("kill", "poisoned")
LOSES_A_PROCESS = (*KILLS_A_PROCESS, "stop", "sleep", "cut_off")
SILENCES_A_PROCESS = ("freeze", "half_open")
ENDS_SESSIONS = ("restart", "crash", "failover", "terminate")
DOWNTIME = ("restart", "crash", "failover", "full_disk")
_ON_MORTAL_WORKERS = ("kill", "stop")
_ON_WORKERS = ("freeze", "sleep", "cut_off", "cut_before", "cut_after", "arrive_late")
_ON_ANY_PROCESS = ("half_open",)
_ON_THE_SERVER = (*DOWNTIME, "terminate", "exhaust", "kill_pooler", "block", "poison")
KINDS = _ON_MORTAL_WORKERS + _ON_WORKERS + _ON_ANY_PROCESS + _ON_THE_SERVER
_ON_LINUX_ONLY = ("sleep", "cut_off")

_PAST_PRUNING = 14
"""Seconds. A silent process is pruned after 8 to 12."""
_WORKERS_REQUESTS = [CLAIM, b'"has_crashed"', b"on the loop", b'"kind":"wait"', b'"parent_step"']
"""What marks a claim, an outcome, a saved step, a wait and new children."""
_PRODUCERS_REQUESTS = [b'{"token":', b"message"]
"""An insert and a signal."""


@dataclass
class Fault:
    kind: str
    pid: int | None
    began: float
    ended: float = float("inf")
    culprit: int | None = None
    """The job that killed the process."""
    is_pooled: bool = False


class Faults:
    def __init__(self, database, fleet, seed):
        self.history = []
        self._database, self._fleet, self._seed = database, fleet, seed
        self._turns = defaultdict(asyncio.Lock)

    async def inflict(self, count, spacing):
        for member in self._fleet.members:
            member.proxy.unseen = {*_WORKERS_REQUESTS, *_PRODUCERS_REQUESTS}
        chance, deck = random.Random(self._seed), []
        kinds = [kind for kind in KINDS if kind not in _ON_LINUX_ONLY or sys.platform == "linux"]
        async with asyncio.TaskGroup() as group:
            for _ in range(count):
                deck = deck or chance.sample(kinds, len(kinds))
                kind = deck.pop()
                await asyncio.sleep(spacing * chance.uniform(0.5, 1.5))
                target = chance.choice(self._targets(kind))
                group.create_task(self._apply(kind, target, random.Random(chance.random())))

    def unseen_markers(self):
        """Those that no request has held, as happens when the form of one has changed."""
        return set.intersection(*(member.proxy.unseen for member in self._fleet.members))

    def _targets(self, kind):
        if kind in _ON_MORTAL_WORKERS:
            return self._fleet.mortal_workers
        if kind in _ON_WORKERS:
            return self._fleet.workers
        return self._fleet.members if kind in _ON_ANY_PROCESS else [None]

    async def _apply(self, kind, target, chance):
        async with self._turns[target and target.name]:
            if kind in LOSES_A_PROCESS:
                task = "holding" if kind == "cut_off" else "lingering"
                await target.until_in_mid_job(task, patience=10)
            elif kind == "failover":
                await self._database.add_standby()
            fault = Fault(kind, target and target.process.pid, time.time())
            fault.is_pooled = bool(target and target.is_pooled)
            self.history.append(fault)
            await getattr(self, kind)(target, chance)
            fault.ended = time.time()
            if target and target.process.pid != fault.pid and kind not in _ON_MORTAL_WORKERS:
                # Poison has killed it meanwhile, and the fault has struck its successor too.
                self.history.append(replace(fault, pid=target.process.pid))

    async def kill(self, worker, chance):
        worker.kill()

    async def stop(self, worker, chance):
        process = worker.process
        process.terminate()
        await until(lambda: process.poll() is not None, timeout=90)

    async def freeze(self, worker, chance):
        process = worker.process
        process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(_PAST_PRUNING)
        process.send_signal(signal.SIGCONT)

    async def sleep(self, worker, chance):
        """Its machine does: the process stands still, and not even its kernel answers."""
        worker.proxy.unplug()
        await self.freeze(worker, chance)
        worker.proxy.restore()

    async def cut_off(self, worker, chance):
        """Its network is gone, but it runs on."""
        worker.proxy.unplug()
        await asyncio.sleep(_PAST_PRUNING)
        worker.proxy.restore()

    async def cut_before(self, worker, chance):
        await self._cut("before", worker, chance)

    async def cut_after(self, worker, chance):
        await self._cut("after", worker, chance)

    async def arrive_late(self, worker, chance):
        await self._cut("late", worker, chance)

    async def _cut(self, when, worker, chance):
        """Five times, one request of each kind."""
        producer = chance.choice(self._fleet.producers)
        for _ in range(5):
            traps = [worker.proxy.cut(when, marker) for marker in _WORKERS_REQUESTS]
            traps += [producer.proxy.cut(when, marker) for marker in _PRODUCERS_REQUESTS]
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
        await asyncio.to_thread(self._database.server.stop, mode)
        await asyncio.sleep(seconds)
        await asyncio.to_thread(self._database.server.start)

    async def failover(self, _, chance):
        await self._database.fail_over(read_only_for=chance.uniform(0, 2))

    async def full_disk(self, _, chance):
        async with self._database.connection() as db, shortage.lasting(db):
            await asyncio.sleep(chance.choice([2, 2, _PAST_PRUNING]))

    async def kill_pooler(self, _, chance):
        await self._database.kill_pooler()
        await asyncio.sleep(chance.uniform(0, 2))
        await self._database.start_pooler()

    async def terminate(self, _, chance):
        sessions = "SELECT pid FROM pg_stat_activity WHERE application_name = 'aioqueue'"
        async with self._database.connection() as db:
            for _ in range(20):
                if rows := await db.fetch(sessions):
                    await db.execute("SELECT pg_terminate_backend($1)", chance.choice(rows)[0])
                await asyncio.sleep(0.05)

    async def exhaust(self, _, chance):
        """Takes every connection that is free."""
        taken = []
        with suppress(asyncpg.TooManyConnectionsError):
            while True:
                taken.append(await asyncpg.connect(self._database.server.dsn()))
        await asyncio.sleep(2)
        await asyncio.gather(*(connection.close() for connection in taken))
        await asyncio.sleep(0.5)  # for their backends to exit

    async def block(self, _, chance):
        """Whichever worker claims this job has its loop blocked."""
        await self._enqueue("blocking", "default", seconds=_PAST_PRUNING)

    async def poison(self, _, chance):
        """Whichever worker claims this job dies, each time."""
        await self._enqueue("poison", POISON_QUEUE)

    async def _enqueue(self, task, queue, **arguments):
        query = "SELECT aioqueue.enqueue($1, $2::text, queue => $3, priority => -1)"
        async with self._database.connection() as db:
            await db.execute(
                query, task, json.dumps({"token": -len(self.history), **arguments}), queue
            )
