"""Repeats one round trip, which settles the jobs that have ended and claims as many new ones."""

import time
from collections.abc import Callable

from aioqueue._core import clock
from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._runtime.worker.claiming import Claiming
from aioqueue._runtime.worker.execution import executions_of
from aioqueue._runtime.worker.runners.starter import Runners
from aioqueue._runtime.worker.settling import Settlement, is_awaited
from aioqueue._runtime.worker.slots import Capacity
from aioqueue._runtime.worker.suspects import Suspects
from aioqueue._store import exchanges, processes
from aioqueue._store.exchanges import Answer, Pruned, Report, Request

_MOST_JOBS = 1000
_MOST_BYTES = 8 * 2**20
"""In each direction."""
_IDLE = 3600.0
_GATHERING = 0.005
"""For how long a success that nothing depends on may wait to share the next claim's round trip."""
_BRIEF_GATHERING, _FEW_IDLE = 0.001, 32
"""In a backlog it waits only for a moment, and only while under one slot in this many idles."""


class Lane(Role):
    """It settles only what it has claimed, so two lanes never wait for each other's rows."""

    name = "worker"

    def __init__(
        self,
        process: Process,
        capacity: Capacity,
        claiming: Claiming,
        runners: Runners,
        suspects: Suspects,
        on_answer: Callable[[], None],
    ) -> None:
        super().__init__(process)
        self.slots = capacity.add_lane(self.wakeup)
        self.serial: int | None = None
        """That of the exchange under way."""
        self._capacity = capacity
        self._claiming = claiming
        self._runners = runners
        self._suspects = suspects
        self._on_answer = on_answer

    @property
    def may_claim(self) -> bool:
        return self._claiming.is_open and self._capacity.room(self.slots) > 0

    async def poll(self) -> float:
        process, slots, claiming = self.process, self.slots, self._claiming
        if process.declared_version != process.declarations.version:
            await self._declare_tasks()
        now = clock.monotonic()
        if (delay := self._next_exchange_at(now) - now) > 0:
            return delay

        most_jobs, most_bytes = self.budget(_MOST_JOBS), self.budget(_MOST_BYTES)
        settlement = Settlement(process, slots, most_jobs, most_bytes)
        most_claimed = most_jobs if claiming.is_open else 0
        wanted = self._capacity.reserve(slots, settlement.slots_freed, most_claimed)
        request = claiming.begin(now, wanted, most_bytes)
        serial = self.serial = process.next_serial()
        process.serials_under_way.add(serial)
        answer = None
        try:
            answer = await self._exchange(serial, settlement.report, request)
        finally:
            self.serial, slots.reserved = None, 0
            process.serials_under_way.remove(serial)
            claiming.end(request, now, answer)
        if answer:
            self._suspects.note_settled(settlement.jobs)
            settlement.confirm(answer)
            self._start(serial, answer)
        self._on_answer()
        return 0

    def _next_exchange_at(self, now: float) -> float:
        slots, claiming = self.slots, self._claiming
        if slots.started:
            return now
        may_claim = self.may_claim
        claim_at = claiming.due_at if may_claim else now + _IDLE
        if not slots.ended:
            return claim_at
        is_in_no_hurry = (
            may_claim and not claiming.has_backlog and not is_awaited(self.process, slots.ended)
        )
        if is_in_no_hurry:
            return min(claim_at, slots.first_end_at + _GATHERING)
        is_nearly_full = len(slots.running) > _FEW_IDLE * len(slots.ended)
        if is_nearly_full and claiming.has_backlog:
            return slots.first_end_at + _BRIEF_GATHERING
        return now

    async def _declare_tasks(self) -> None:
        process, version = self.process, self.process.declarations.version
        await processes.declare(self.database, process.id, process.roles, process.declarations)
        process.declared_version = version
        process.client.notifier.deliver(("queues", "dispatcher"))

    async def _exchange(self, serial: int, report: Report, request: Request) -> Answer | None:
        """None if it was sent under an id that the process has given up since."""
        process, process_id = self.process, self.process.id
        sent_at = time.time()  # the monotonic clock stands still while a machine sleeps
        try:
            answer = await exchanges.exchange(
                self.database,
                process_id,
                serial,
                report,
                request,
                keeps_finished=self.settings.keep_finished != 0,
            )
        except BaseException as error:
            if process_id != process.id and isinstance(error, Pruned):
                return None
            process.doubt_claims()
            raise
        if time.time() - sent_at > self.settings.prune_after:
            process.doubt_claims()  # others may have taken the claimed jobs over meanwhile
            self._shrink_steps()
            return answer._replace(ids=[])
        return answer if process_id == process.id else answer._replace(ids=[])

    def _start(self, serial: int, answer: Answer) -> None:
        process = self.process
        if executions := executions_of(process, serial, answer):
            if answer.details:
                self._suspects.note_claimed(executions)
            process.count_starts(executions)
            self._runners.start(executions, self.slots)
