"""Runs a plain function in a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import ContextVar, copy_context
from typing import Any

calling_loop: ContextVar[asyncio.AbstractEventLoop] = ContextVar("aioqueue_calling_loop")
"""In such a thread, the loop that waits for it."""


async def run_to_its_end(call: Callable[[], Any], executor: Executor) -> Any:
    """In a copy of the current context. A cancellation is raised only once the call has ended."""
    # Half the cost of a shielded `run_in_executor`, which chains three futures.
    loop, has_ended = asyncio.get_running_loop(), asyncio.Event()
    results: list[Any] = []
    errors: list[BaseException] = []

    def run() -> None:
        calling_loop.set(loop)
        try:
            results.append(call())
        except BaseException as error:
            errors.append(error)
        loop.call_soon_threadsafe(has_ended.set)

    executor.submit(copy_context().run, run)
    try:
        await has_ended.wait()
    except asyncio.CancelledError:
        await has_ended.wait()
        raise
    if errors:
        raise errors.pop()
    return results[0]
