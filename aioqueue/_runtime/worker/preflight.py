"""Why a claimed job may have to go back without being started."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from aioqueue import events
from aioqueue._core import errors
from aioqueue._core.logs import log
from aioqueue._core.text import printable
from aioqueue._runtime.worker import outcomes
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._store.connection.database import Row
from aioqueue._store.executions import ATTEMPT, SLOTS, TASK
from aioqueue._tasks.declarations import TaskDefinition


def without_code(row: Row, details: Mapping[str, Any], timeout: float) -> Outcome:
    name = printable(row[TASK])
    if (details.get("unknown_for") or 0) >= timeout:
        message = f"No worker with a task named {name!r} appeared within {timeout:g} seconds"
        return Outcome(events.JobFailed, errors.UnknownTaskError(message))
    _warn_once_of(name)
    return outcomes.set_aside(timeout)


def wrong_slots(row: Row, task: TaskDefinition, arguments: dict[str, Any]) -> Outcome | None:
    """Sends a job back to compete for the slots that this code wants it to hold.

    That is how limits reach jobs that were enqueued by other code, or before a change.
    """
    arguments = task.codec.defaults | arguments
    held, wanted = row[SLOTS], task.slots(arguments)
    if held == wanted:
        return None
    if wanted != task.slots(arguments):
        raise errors.ConfigError(f"A key of {task.name} differs from one call to the next")
    may_drop = held is None and row[ATTEMPT] == 1
    return outcomes.released(
        gates=[gate.stored(arguments, may_drop=may_drop) for gate in task.gates]
    )


@lru_cache(maxsize=1024)
def _warn_once_of(task: str) -> None:
    log.warning("this worker does not know a task; its jobs wait for one that does", task=task)
