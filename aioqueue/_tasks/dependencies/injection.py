"""Makes the callable that runs a task's function among its dependencies."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from aioqueue._tasks.dependencies import crossing
from aioqueue._tasks.dependencies.graph import Function, Graph, Provider
from aioqueue._tasks.dependencies.shared import SharedValues

if TYPE_CHECKING:
    from aioqueue._codec.signatures import Codec

ThreadHook = Callable[[], AbstractContextManager[object]]
"""Wraps each run of a `def` task, in its thread."""


class Dependencies:
    """What the tasks of an app have in common."""

    def __init__(self) -> None:
        self.overrides: dict[Function, Function] = {}
        self.around_threads: list[ThreadHook] = []
        self.shared = SharedValues()


class Injector:
    """A dependency sees the job's error, but cannot swallow it: the job would count as done."""

    def __init__(self, task: str, function: Function, codec: Codec, common: Dependencies) -> None:
        self._task = task
        self._function = function
        self._codec = codec
        self._common = common
        self._overrides: dict[Function, Function] = {}
        self._graph: Graph | None = None

    def graph(self) -> Graph:
        overrides = self._common.overrides
        if self._graph is None or self._overrides != overrides:
            stored = set(self._codec.names) - self._codec.injected
            self._graph = Graph(self._task, self._function, stored, overrides)
            self._overrides = dict(overrides)
        return self._graph

    async def call(self, /, **arguments: Any) -> Any:
        graph = self.graph()
        values: dict[Provider, Any] = {}
        async with AsyncExitStack() as stack:
            for provider in graph.order:
                manager = self._for_the_loop(provider, self._inputs(provider, values, arguments))
                values[provider] = await manager.__aenter__()
                stack.push_async_exit(partial(_leave, manager))
            return await self._function(**arguments, **_named(graph.needs, values))

    def call_in_thread(self, /, **arguments: Any) -> Any:
        graph = self.graph()
        values: dict[Provider, Any] = {}
        with ExitStack() as stack:
            for hook in self._common.around_threads:
                stack.enter_context(hook())
            for provider in graph.order:
                inputs = self._inputs(provider, values, arguments)
                if provider.is_async or provider.is_per_process:
                    manager = crossing.on_loop(self._for_the_loop(provider, inputs))
                else:
                    manager = provider.manager(**inputs)
                values[provider] = manager.__enter__()
                stack.push(partial(_leave_in_thread, manager))
            result = self._function(**arguments, **_named(graph.needs, values))
            if graph.order and inspect.iscoroutine(result):
                result.close()
                raise TypeError(
                    f"{result.__qualname__} would run after its dependencies have closed. "
                    "Make its decorator's wrapper an `async def`."
                )
            return result

    def _inputs(
        self, provider: Provider, values: Mapping[Provider, Any], arguments: dict[str, Any]
    ) -> dict[str, Any]:
        inputs = _named(provider.needs, values)
        for name in provider.arguments:
            inputs[name] = arguments[name] if name in arguments else self._codec.default_of(name)
        return inputs

    def _for_the_loop(self, provider: Provider, inputs: dict[str, Any]) -> Any:
        def make() -> Any:
            manager = provider.manager(**inputs)
            return manager if provider.is_async else crossing.in_thread(manager)

        return self._common.shared.borrowed(provider, make) if provider.is_per_process else make()


def _named(needs: Iterable[tuple[str, Provider]], values: Mapping[Provider, Any]) -> dict[str, Any]:
    return {name: values[provider] for name, provider in needs}


async def _leave(manager: Any, *ending: object) -> None:
    await manager.__aexit__(*ending)


def _leave_in_thread(manager: Any, *ending: object) -> None:
    manager.__exit__(*ending)
