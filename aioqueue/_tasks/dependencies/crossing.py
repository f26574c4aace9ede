"""Uses a plain context manager from the event loop, and an async one from a job's thread.

The context variables that one sets on entering are set for its user too.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from contextvars import Context, copy_context
from functools import partial
from typing import Any

import anyio.from_thread

from aioqueue._core import threads


@asynccontextmanager
async def in_thread(manager: AbstractContextManager[Any]) -> AsyncIterator[Any]:
    context, stack = copy_context(), ExitStack()
    try:
        value = await _to_its_end(partial(context.run, stack.enter_context, manager))
        _adopt(context)
        yield value
    except BaseException as error:
        ending = type(error), error, error.__traceback__
        await _to_its_end(partial(context.run, stack.__exit__, *ending))
        raise
    await _to_its_end(partial(context.run, stack.close))


@contextmanager
def on_loop(manager: AbstractAsyncContextManager[Any]) -> Iterator[Any]:
    """One asyncio task enters and leaves it, as task groups and cancel scopes require."""
    entered: Future[tuple[Any, Context]] = Future()
    ending: Future[BaseException | None] = Future()

    async def hold() -> BaseException | None:
        try:
            async with manager as value:
                entered.set_result((value, copy_context()))
                if (error := await asyncio.shield(asyncio.wrap_future(ending))) is not None:
                    raise error
        except BaseException as error:  # raised through a task, a SystemExit would stop the loop
            if not entered.done():
                entered.set_exception(error)
            return error
        return None

    loop = anyio.from_thread.run_sync(asyncio.get_running_loop)
    left = asyncio.run_coroutine_threadsafe(hold(), loop)
    value, context = entered.result()
    _adopt(context)
    failure = None
    try:
        yield value
    except BaseException as error:
        failure = error
    ending.set_result(failure)
    for raised in (left.result(), failure):
        if raised is not None:
            raise raised


async def _to_its_end(call: Callable[[], Any]) -> Any:
    """Even if the job is cancelled, or what the call opens would never be closed."""
    # With a shared limiter, those that wait for a pool could keep out those that would refill it.
    return await threads.run_to_its_end(call, anyio.CapacityLimiter(1))


def _adopt(context: Context) -> None:
    for variable, value in context.items():
        variable.set(value)
