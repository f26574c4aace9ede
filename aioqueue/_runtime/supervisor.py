"""Starts a process's roles, keeps them running, and stops them in order."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

import anyio

from aioqueue._client.wakeup import until
from aioqueue._core.errors import AioQueueError, DatabaseUnavailableError
from aioqueue._core.logs import log
from aioqueue._core.records import Health
from aioqueue._core.spawning import spawn
from aioqueue._runtime.drain import Drain
from aioqueue._runtime.fence import Fence
from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._runtime.roles import recovery
from aioqueue._runtime.roles.canceller import Canceller
from aioqueue._runtime.roles.dispatcher import Dispatcher
from aioqueue._runtime.roles.heartbeat import Heartbeat
from aioqueue._runtime.roles.janitor import Janitor
from aioqueue._runtime.roles.listener import Listener
from aioqueue._runtime.roles.sampler import Sampler
from aioqueue._runtime.roles.scheduler import Scheduler
from aioqueue._runtime.stragglers import Stragglers
from aioqueue._runtime.watchdog import Watchdog
from aioqueue._runtime.worker.execution import Execution, Interruption
from aioqueue._runtime.worker.overdue import CLEAN_UP_TIME
from aioqueue._runtime.worker.role import WorkerRole
from aioqueue._runtime.worker.suspects import Suspects
from aioqueue._store import claims, processes
from aioqueue.events import RoleStarted, RoleStopped

_HURRIED_CLEAN_UP_TIME = 1.0


class Supervisor:
    def __init__(self, process: Process) -> None:
        self.process = process
        self._settings = process.client.settings
        self._database = process.client.database
        self._heartbeat = Heartbeat(process)
        self._listener = Listener(process)
        self._workers: list[WorkerRole] = []
        self._roles: list[Role] = [self._heartbeat, self._listener]
        if "worker" in process.roles:
            suspects = Suspects()
            self._workers = [WorkerRole(process, each, suspects) for each in self._settings.workers]
            self._roles += [lane for worker in self._workers for lane in worker.lanes]
            self._roles.append(Canceller(process, self._workers))
        self._fence = Fence(process, self._workers)
        self._recovery = recovery.Recovery(process, self._workers, self._fence)
        self._roles.append(self._recovery)
        if "dispatcher" in process.roles:
            self._roles += [Dispatcher(process), Janitor(process), Sampler(process)]
        if "scheduler" in process.roles:
            self._roles.append(Scheduler(process))
        self.drain = Drain(process, self._workers, self._roles)
        self.has_interrupted_jobs = False
        self.has_stragglers = False
        """Whether jobs have outlasted its stop, and still hold their claims."""
        self._is_hurried = False
        self._scope = anyio.CancelScope()

    async def connect(self) -> None:
        """Raises what waiting would not cure. If the database is only away, the roles wait."""
        try:
            await self.process.client.check()
        except DatabaseUnavailableError as error:
            self.process.lose_database(error)
        else:
            await self._listener.check()

    async def start(self) -> None:
        if not self.process.database_problem:
            with suppress(DatabaseUnavailableError):  # the heartbeat tries again
                await self._heartbeat.register()
        self.process.client.notifier.subscribers.append(self._wake)
        self._watchdog = Watchdog(self.process)
        self._fence.start()
        # A task of its own keeps the roles out of the host's cancel scopes and context.
        self._runner = spawn(self._run_roles())

    def hurry(self) -> None:
        """Makes `stop` cancel running jobs without waiting for them."""
        self._is_hurried = True

    async def stop(self) -> None:
        self.process.stopping = True
        if self._running():
            self._heartbeat.wake()  # to record the stop, in case a kill cuts it short
        try:
            await self._finish_jobs()
        finally:
            self._scope.cancel()
            self._watchdog.stop()
            self._fence.stop()
            for worker in self._workers:
                worker.close()
            self.process.ledger.close()
            self.process.client.notifier.subscribers.remove(self._wake)
        await asyncio.wait([self._runner])
        if self.process.children:
            await self.process.children.close()
        stragglers = [
            each for each in self._running() if each.claim > self.process.last_void_serial
        ]
        self.has_stragglers = bool(stragglers)
        try:
            async with asyncio.timeout(self._patience()):
                if stragglers:
                    log.warning(
                        "some jobs did not stop; they go back when they or this process have ended",
                        running=len(stragglers),
                    )
                    await Stragglers(self.process, stragglers).hold()
                await self._deregister(stragglers)
        except AioQueueError, TimeoutError:
            log.warning("could not deregister; another process will recover this one's jobs")
        await self.process.hooks.finish_deliveries(_HURRIED_CLEAN_UP_TIME)

    async def idle(self) -> None:
        """Returns when only hung jobs are running, and every outcome has been written."""
        await until(self._is_idle)

    @property
    def is_hung(self) -> bool:
        """Whether jobs past their timeout hold every slot of a worker."""
        return any(worker.is_hung for worker in self._workers)

    def health(self) -> Health:
        process = self.process
        fatal = list({problem: None for role in self._roles if (problem := role.problem())})
        if self.is_hung:
            fatal.append("jobs past their timeout hold every slot")
        if self._watchdog.stalled_for > self._settings.stall_timeout:
            fatal.append("the event loop is blocked")
        if self._runner.done() and not process.stopping:
            fatal.append("the supervisor has died")
        passing = []
        if process.stopping:
            passing.append("stopping")
        if process.database_problem or not process.id:
            passing.append("waiting for the database")
        return Health(live=not fatal, ready=not fatal and not passing, problems=fatal + passing)

    def _wake(self, topics: Collection[str]) -> None:
        for role in self._roles:
            role.notice(topics)
        for worker in self._workers:
            worker.notice(topics)

    def _is_settled(self) -> bool:
        return all(worker.is_settled for worker in self._workers)

    def _is_idle(self) -> bool:
        return all(
            worker.is_settled and len(worker.running) == worker.overdue.hung
            for worker in self._workers
        )

    def _running(self) -> list[Execution]:
        return [execution for worker in self._workers for execution in worker.running]

    async def _run_roles(self) -> None:
        second_lanes = [lane for worker in self._workers for lane in worker.lanes[1:]]
        names = [role.name for role in self._roles if role not in second_lanes]
        try:
            with self._scope:
                async with anyio.create_task_group() as group:
                    for role in self._roles:
                        group.start_soon(role.run, name=f"aioqueue-{role.name}")
                    for name in names:
                        self.process.hooks.emit(RoleStarted(name))
        finally:
            for name in names:
                self.process.hooks.emit(RoleStopped(name))

    async def _finish_jobs(self) -> None:
        if running := len(self._running()):
            log.info("stopping; waiting for jobs", running=running)
        try:
            await until(
                lambda: self._is_hurried or self._is_idle(), self._settings.shutdown_timeout
            )
        finally:
            self.has_interrupted_jobs = bool(self._running())
            for worker in self._workers:
                worker.interrupt_all(Interruption.SHUTDOWN)
        clean_up_time = _HURRIED_CLEAN_UP_TIME if self._is_hurried else CLEAN_UP_TIME
        await until(
            lambda: all(len(worker.running) == worker.overdue.hung for worker in self._workers),
            clean_up_time,
        )
        await until(self._is_settled, self._patience())

    async def _deregister(self, stragglers: Collection[Execution]) -> None:
        process = self.process
        held = {execution.id for execution in stragglers}
        while process.id:
            try:
                await self._recovery.refund_interrupted_jobs()
                own = await claims.of_process(self._database, process.id)
                ended = [claim for claim in own if claim["job_id"] not in held]
                await recovery.put_back(process.client, process.declarations, ended)
                await process.client.activity.record()
                if not held:
                    await processes.deregister(self._database, process.id)
            except DatabaseUnavailableError:
                await asyncio.sleep(0.1)
            else:
                log.info("process stopped", process_id=process.id)
                return

    def _patience(self) -> float:
        """For a last write: little, if the database is known to be away."""
        return 1 if self.process.database_problem else self._settings.database_timeout
