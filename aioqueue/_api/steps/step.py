"""Durable steps: `from aioqueue import step`.

A job that uses them runs again from its top after each wait, crash or retry, and a step that has
been saved gives its saved answer. Each has a form for `def` tasks, whose name ends in `_sync`.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Literal, overload

from aioqueue._api import submitting
from aioqueue._api.handles import outcome_of
from aioqueue._api.steps import functions
from aioqueue._api.steps.access import blocking
from aioqueue._api.steps.signals import Signal, key_text
from aioqueue._api.steps.visit import Visit, enclosing
from aioqueue._api.task import Call
from aioqueue._codec.annotated import Results
from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError, JobFailedError, ResultError
from aioqueue._store import steps
from aioqueue._store.connection import callers
from aioqueue._tasks.new_jobs import without_uniqueness

_MOST_SIGNALS = 100


@overload
async def run[**P, R](
    name: str, function: Callable[P, Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
) -> R: ...
@overload
async def run[**P, R](
    name: str, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
) -> R: ...
async def run(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls the function, a `def` in a thread, and commits its result before going on.

    The result is stored by the return annotation, or else by its own type. An error is not saved.
    """
    step = Visit(name, "run")
    if not callable(function):
        step.fail(f"after its name it takes a function to call, not a {type(function).__name__}")
    values, is_async = step.checked(functions.describe, function, step.keyring)
    if saved := await step.begin():
        return step.restored(values, saved.value)
    token = enclosing.set((*enclosing.get(), step.name))
    try:
        with step:
            if is_async and not step.is_in_thread:
                return await step.save(values, await function(*args, **kwargs))
            call, save = partial(function, *args, **kwargs), partial(step.save, values)
            return await functions.call_plain(step.execution, step.is_in_thread, call, save)
    finally:
        enclosing.reset(token)


async def sleep(name: str, until: Duration | datetime) -> None:
    """Suspends the job for a duration, counted from when it first got here, or until a time."""
    step = Visit(name, "sleep")
    if isinstance(until, datetime):
        await step.wait(due_at=step.checked(checks.moment, "its end", until))
    else:
        seconds = partial(checks.seconds, clamps=True)
        await step.wait(delay=step.checked(seconds, "its duration", until))


async def wait[R](name: str, signal: Signal[R], key: object, timeout: Duration | None = None) -> R:
    """Suspends the job until the signal is sent on `key`, and returns its value.

    Raises TimeoutError once `timeout` has passed, and so on every later run.
    """
    return (await wait_any(name, [(signal, key)], timeout))[1]  # type: ignore[no-any-return]


async def wait_any(
    name: str, signals: Iterable[tuple[Signal[Any], object]], timeout: Duration | None = None
) -> tuple[Signal[Any], Any]:
    """`wait` for the first of several signals, each with its key. Returns it and its value."""
    step = Visit(name, "wait")
    wanted = step.checked(_by_name_and_key, signals)
    if timeout is not None:
        timeout = step.checked(partial(checks.seconds, clamps=True), "timeout", timeout)
    names, keys = zip(*wanted, strict=True)
    saved = await step.wait(delay=timeout, signals=names, keys=keys)
    if saved.signal is None:
        raise TimeoutError(f"No signal came in time for the step {step.name!r}")
    signal = next((each for each in wanted.values() if each.name == saved.signal), None)
    if signal is None:
        step.fail(f"it got the signal {saved.signal!r}, which it no longer waits for")
    return signal, step.restored(signal.values, saved.value)


def _by_name_and_key(signals: Iterable[Any]) -> dict[tuple[str, str], Signal[Any]]:
    wanted = {}
    for pair in signals if isinstance(signals, Iterable) else ():
        if not (isinstance(pair, Sequence) and len(pair) == 2 and isinstance(pair[0], Signal)):
            raise ConfigError("it takes a signal from jobs.signal(...), with a key")
        wanted[pair[0].name, key_text(pair[1])] = pair[0]
    if not 0 < len(wanted) <= _MOST_SIGNALS:
        raise ConfigError(f"it takes a list of 1 to {_MOST_SIGNALS} pairs of a signal and a key")
    return wanted


async def call[R](name: str, call: Call[R]) -> R:
    """Enqueues a child job once, suspends this one until that has ended, and returns its result.

    Raises JobFailedError if the child failed, was discarded or was cancelled.
    """
    results = await gather(name, [call])
    if len(results) != 1:
        Visit(name, "children").fail(f"it began with {len(results)} children, not with one")
    return results[0]


@overload
async def gather[R](
    name: str, calls: Iterable[Call[R]], *, return_exceptions: Literal[False] = False
) -> list[R]: ...
@overload
async def gather[R](
    name: str, calls: Iterable[Call[R]], *, return_exceptions: bool
) -> list[R | JobFailedError]: ...
async def gather(
    name: str, calls: Iterable[Call[Any]], *, return_exceptions: bool = False
) -> list[Any]:
    """`call` for many children, which run side by side. Returns their results in order.

    Once all have ended, it raises the first one's JobFailedError, or returns each in its place.
    """
    step = Visit(name, "children")
    begun = await step.begin()
    if not (begun and begun.is_saved):
        with step:
            has_started = not begun and await _start_children(step, calls)
            await step.journal.wait(step.name, step.kind, {}, enclosing.get(), has_started)

    results, page = [], [{"id": 0, "has_more": True}]
    while page and page[-1]["has_more"]:
        page = await step.journal.read_children(step.name, page[-1]["id"])
        for child in page:
            try:
                results.append(outcome_of(child, step.execution.process.declarations))
            except JobFailedError as error:
                if not return_exceptions:
                    raise
                results.append(error)
            except ResultError as error:
                step.fail(error)
    return results


async def _start_children(step: Visit, calls: Iterable[Call[Any]]) -> bool:
    listed: Sequence[Call[Any]] = submitting.listed_calls(calls)
    if not listed:
        return False
    backend, conn = submitting.destination(listed, None)
    if conn is not None or backend.declarations is not step.execution.process.declarations:
        step.fail("its children must be calls of this app's tasks, without a conn")
    if any(step.execution.id in each.task.template.after for each in listed):
        step.fail("a child with after= its own parent would never start")
    if step.is_in_thread:
        listed = submitting.vetted_sync(backend, listed)
    else:
        listed = await submitting.vetted(backend, listed)
    with submitting.observed(backend, listed) as jobs:
        # Each is made exactly once, so none can be the duplicate of another job.
        await step.journal.start_children(step.name, [without_uniqueness(job) for job in jobs])
    return True


class Cursor[R]:
    """A stored place in a long loop. Made by `step.cursor`."""

    def __init__(self, name: str, value: R) -> None:
        self._name = name
        self.value = value
        """The last one that was saved, in any run, or else the start."""

    async def save(self, value: R) -> None:
        """Commits the value. If the process is stopping, the job goes back to carry on from it."""
        step = Visit(self._name, "cursor")
        stored, self.value = step.checked(Results(Any, step.keyring).encode, value)
        await step.journal.save_cursor(self._name, stored, enclosing.get())

    def save_sync(self, value: R) -> None:
        """`save` for a `def` task."""
        blocking(self.save)(value)


async def cursor[R](name: str, start: R) -> Cursor[R]:
    """One place in a long loop, which is `start` until a value has been saved."""
    step = Visit(name, "cursor")
    if not (saved := await step.begin()):
        step.journal.end(step.name)
        return Cursor(step.name, start)
    return Cursor(step.name, step.restored(Results(Any, step.keyring), saved.value))


async def once(name: str, *, conn: object) -> bool:
    """Saves the step in the transaction of `conn`. False if that has been committed before.

    What the same transaction writes after a True is written exactly once.
    """
    step = Visit(name, "once")
    step.name = step.checked(checks.name, "its name", name)
    if callers.commits_at_once(conn):
        step.fail("conn must be in the transaction that makes the writes")
    ticket = await step.journal.begin_once(step.name, step.is_in_thread)
    if ticket is None:
        return False
    with step:
        return await step.journal.end_once(ticket, *await steps.save_on(conn, ticket))


@overload
def run_sync[**P, R](
    name: str, function: Callable[P, Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
) -> R: ...
@overload
def run_sync[**P, R](
    name: str, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
) -> R: ...
def run_sync(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`run` for a `def` task. The function is called in the task's own thread."""
    return _run_sync(name, function, *args, **kwargs)


@overload
def gather_sync[R](
    name: str, calls: Iterable[Call[R]], *, return_exceptions: Literal[False] = False
) -> list[R]: ...
@overload
def gather_sync[R](
    name: str, calls: Iterable[Call[R]], *, return_exceptions: bool
) -> list[R | JobFailedError]: ...
def gather_sync(
    name: str, calls: Iterable[Call[Any]], *, return_exceptions: bool = False
) -> list[Any]:
    """`gather` for a `def` task."""
    return _gather_sync(name, calls, return_exceptions=return_exceptions)


_run_sync: Callable[..., Any] = blocking(run)
_gather_sync: Callable[..., list[Any]] = blocking(gather)
sleep_sync = blocking(sleep)
"""`sleep` for a `def` task."""
wait_sync = blocking(wait)
"""`wait` for a `def` task."""
wait_any_sync = blocking(wait_any)
"""`wait_any` for a `def` task."""
call_sync = blocking(call)
"""`call` for a `def` task."""
cursor_sync = blocking(cursor)
"""`cursor` for a `def` task."""
once_sync = blocking(once)
"""`once` for a `def` task."""
