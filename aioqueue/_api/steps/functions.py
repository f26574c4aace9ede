"""Calls the function of a step, whatever kind it is."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from types import FunctionType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

from aioqueue._api.task import AsyncTask
from aioqueue._codec.annotated import Results, results_of
from aioqueue._codec.keyring import Keyring
from aioqueue._runtime.worker.execution import Execution

_described: WeakKeyDictionary[object, tuple[Keyring, tuple[Results, bool]]] = WeakKeyDictionary()


def describe(function: Callable[..., object], keyring: Keyring) -> tuple[Results, bool]:
    """How its results are stored, and whether it is async."""
    unbound = function.__func__ if type(function) is MethodType else function
    is_plain = type(unbound) is FunctionType
    if is_plain and (known := _described.get(unbound)) and known[0] is keyring:
        return known[1]
    is_async = inspect.iscoroutinefunction(function) or isinstance(function, AsyncTask)
    description = results_of(function, keyring), is_async
    if is_plain:
        _described[unbound] = keyring, description
    return description


async def call_plain(
    execution: Execution,
    is_in_thread: bool,
    call: Callable[[], Any],
    save: Callable[[Any], Awaitable[Any]],
) -> Any:
    """Runs a `def` off the loop. A thread cannot be interrupted, so what it returns is saved."""
    if is_in_thread:
        result = call()
        if inspect.isawaitable(result) and not asyncio._get_running_loop():
            result = asyncio.run(_awaited(result))
    else:
        results: list[Any] = []
        try:
            in_thread = partial(_in_thread, execution, call, results)
            await execution.process.ledger.threads.run_to_its_end(in_thread)
        except asyncio.CancelledError:
            if results and not inspect.isawaitable(results[0]):
                await save(results[0])
            raise
        [result] = results
    return await save(await result if inspect.isawaitable(result) else result)


def _in_thread(execution: Execution, call: Callable[[], Any], results: list[Any]) -> None:
    with ExitStack() as stack:
        for hook in execution.process.declarations.dependencies.around_threads:
            stack.enter_context(hook())
        results.append(call())


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
