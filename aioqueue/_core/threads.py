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
    loop, context = asyncio.get_running_loop(), copy_context()
    context.run(calling_loop.set, loop)
    thread = loop.run_in_executor(executor, context.run, _catching, call)
    try:
        result, error = await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.wait([thread])
        raise
    if error is not None:
        raise error
    return result


def _catching(call: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """A future would replace a TimeoutError or a CancelledError, and refuses StopIteration."""
    try:
        return call(), None
    except BaseException as error:
        return None, error
