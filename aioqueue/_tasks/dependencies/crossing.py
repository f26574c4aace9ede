"""Uses a plain context manager from the event loop, and an async one from a job's thread.

The context variables that one sets on entering are set for its user too.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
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

from aioqueue._core import threads


@asynccontextmanager
async def in_thread(manager: AbstractContextManager[Any]) -> AsyncIterator[Any]:
    context, stack = copy_context(), ExitStack()
    # With shared threads, those that wait for a pool could keep out those that would refill it.
    thread = threads.Threads(1, "aioqueue-dependency")

    def call(function: Callable[..., Any], *arguments: object) -> Awaitable[Any]:
        """Even if the job is cancelled, or what the call opens would never be closed."""
        return thread.run_to_its_end(partial(context.run, function, *arguments))

    try:
        value = await call(stack.enter_context, manager)
        _adopt(context)
        yield value
    except BaseException as error:
        await call(stack.__exit__, type(error), error, error.__traceback__)
        raise
    else:
        await call(stack.close)
    finally:
        thread.close()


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

    left = asyncio.run_coroutine_threadsafe(hold(), threads.calling_loop.get())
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


def _adopt(context: Context) -> None:
    for variable, value in context.items():
        variable.set(value)
