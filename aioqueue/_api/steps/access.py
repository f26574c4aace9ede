"""How a step reaches its job's journal, from the job's loop or from a thread."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, cast

from aioqueue._core.errors import JobStateError
from aioqueue._runtime.steps.journal import Journal
from aioqueue._runtime.worker.execution import Execution, current_execution


class _BlockingJournal:
    """Its coroutines block their thread, and so never yield to a loop."""

    def __init__(self, execution: Execution) -> None:
        self._execution = execution

    def __getattr__(self, method: str) -> Callable[..., Any]:
        call = functools.partial(self._execution.call_from_thread, method)

        async def call_as_coroutine(*arguments: object) -> Any:
            return call(*arguments)

        return call_as_coroutine if inspect.iscoroutinefunction(getattr(Journal, method)) else call


def current_run() -> tuple[Execution, Journal, bool]:
    """The running job, its journal, and whether this is another thread than its loop's."""
    execution = current_execution.get(None)
    if execution is None:
        raise JobStateError(
            "A step was called outside a running job. Enqueue the task instead of calling it."
        )
    if execution.is_on_its_loop:
        return execution, execution.open_journal(), False
    return execution, cast(Journal, _BlockingJournal(execution)), True


def blocking[**P, R](step: Callable[P, Coroutine[Any, Any, R]]) -> Callable[P, R]:
    """The form of a step for a `def` task."""
    name = step.__name__

    @functools.wraps(step)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if asyncio._get_running_loop():
            raise RuntimeError(f"{name}_sync would block this event loop. Use `await {name}`.")
        try:
            step(*args, **kwargs).send(None)
        except StopIteration as end:
            return cast(R, end.value)
        raise AssertionError("a step in a thread awaited a loop")

    call.__name__, call.__doc__ = f"{name}_sync", f"`{name}` for a `def` task."
    return call
