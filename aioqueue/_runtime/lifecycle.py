"""Connects an app and runs its roles, and so knows its health."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import anyio

from aioqueue._client.backend import Backend
from aioqueue._core.records import Health
from aioqueue._core.settings import parse_roles
from aioqueue._runtime.process import Process
from aioqueue._runtime.supervisor import Supervisor
from aioqueue._runtime.worker.execution import Execution
from aioqueue._tasks.dependencies import shared


class Lifecycle:
    def __init__(self, backend: Backend, present: Callable[[Execution], object]) -> None:
        self._backend = backend
        self._declarations = backend.declarations
        self._present = present
        self._entered: dict[asyncio.AbstractEventLoop, list[AsyncExitStack]] = {}
        self._starting: list[Supervisor] = []
        self._running: list[Supervisor] = []
        self._failure: str | None = None
        """What ended the last run. A web server goes on serving after its lifespan has failed."""

    async def enter(self) -> None:
        if self._is_in_shared_dependency():
            return
        stack = AsyncExitStack()
        await stack.enter_async_context(self._backend.connected())
        self._entered.setdefault(asyncio.get_running_loop(), []).append(stack)

    async def leave(self) -> None:
        if self._is_in_shared_dependency():
            return
        loop = asyncio.get_running_loop()
        stack = self._entered[loop].pop()
        if not self._entered[loop]:
            del self._entered[loop]
        await stack.aclose()

    def _is_in_shared_dependency(self) -> bool:
        """Such a one lasts until the app disconnects, so it must not keep the app connected."""
        is_own = shared.owner.get(None) is self._declarations.dependencies.shared
        return is_own and self._backend.current() is not None

    @asynccontextmanager
    async def supervised(
        self, roles: Sequence[str], instance: str | None = None
    ) -> AsyncIterator[Supervisor]:
        roles = parse_roles(roles)
        self._declarations.check()
        self._failure = None
        async with AsyncExitStack() as stack:
            outermost = await stack.enter_async_context(AsyncExitStack())
            client = await stack.enter_async_context(self._backend.held())
            process = Process(client, self._declarations, roles, instance, self._present)
            supervisor = Supervisor(process)
            self._starting.append(supervisor)
            try:
                await supervisor.connect()
                if "worker" in roles and (resources := self._declarations.hooks.resources):
                    process.state = await stack.enter_async_context(resources())
                await supervisor.start()
            finally:
                self._starting.remove(supervisor)
            self._running.append(supervisor)
            outermost.push(self._note_failure)
            try:
                yield supervisor
            finally:
                try:
                    with anyio.CancelScope(shield=True):
                        await supervisor.stop()
                finally:
                    self._running.remove(supervisor)

    def _note_failure(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and issubclass(kind, Exception):
            self._failure = f"the roles were stopped by an error ({kind.__name__})"

    def health(self) -> Health:
        if self._running:
            return self._running[-1].health()
        if self._starting:
            return Health(live=True, ready=False, problems=["starting"])
        if self._failure:
            return Health(live=False, ready=False, problems=[self._failure])
        if not self._entered:
            return Health(live=True, ready=False, problems=["not connected"])
        # Only a request would find the database back, and an app that is not ready gets none.
        # So a failed enqueue must not count against it.
        return Health(live=True, ready=True, problems=[])
