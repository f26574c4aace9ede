"""Runs a plain function in a thread."""

import asyncio
from collections.abc import Callable
from typing import Any

import anyio.to_thread


async def run_to_its_end(call: Callable[[], Any], limiter: anyio.CapacityLimiter) -> Any:
    """A cancellation is raised only once the call has ended."""
    thread = asyncio.ensure_future(anyio.to_thread.run_sync(_catching, call, limiter=limiter))
    try:
        result, error = await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.wait([thread])
        raise
    if error is not None:
        raise error
    return result


def _catching(call: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """Raised through a task of its own, a SystemExit would stop the event loop."""
    try:
        return call(), None
    except BaseException as error:
        return None, error
