"""Tells the errors that a span should show from the other ways in which a run or a step ends."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aioqueue._core.errors import JobTimeoutError
from aioqueue._core.policies import Snooze
from aioqueue._runtime.worker.execution import Execution


@contextmanager
def noting_failure(execution: Execution, note: Callable[[BaseException], None]) -> Iterator[None]:
    """A snooze, a suspension, a cancellation and a shutdown are not failures."""
    was_late, failure = execution.has_timed_out, None
    try:
        yield
    except BaseException as error:
        if not execution.is_interrupted and _is_error(error):
            failure = error
        raise
    finally:
        journal = execution.journal
        if journal and journal.fault:  # it fails the job even if the task has caught it
            note(journal.fault)
        elif execution.has_timed_out and not was_late:
            # The task sees a timeout as a cancellation, and a thread not at all.
            note(JobTimeoutError("Ran past its timeout"))
        elif failure is not None:
            note(failure)


def _is_error(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_error, error.exceptions))
    if isinstance(error, asyncio.CancelledError):  # as a step is when another branch raises
        task = asyncio._get_running_loop() and asyncio.current_task()
        return bool(task and not task.cancelling())
    return not isinstance(error, Snooze)
