"""Starts the queue's own asyncio tasks."""

import asyncio
from collections.abc import Coroutine
from contextvars import Context
from typing import Any


def spawn[T](work: Coroutine[Any, Any, T], context: Context | None = None) -> asyncio.Task[T]:
    """In an empty context unless given one, so that it keeps none of a caller's variables.

    It begins only after this has returned, even if the host's loop starts tasks eagerly.
    """
    context = Context() if context is None else context
    return asyncio.create_task(work, context=context, eager_start=False)
