"""The terms by which `jobs.admin` picks jobs."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any, TypedDict

from aioqueue._core import checks
from aioqueue._core.errors import ConfigError
from aioqueue._core.records import JobState
from aioqueue._store import administration
from aioqueue._store.administration import Criteria
from aioqueue._store.connection.database import Database

BATCH_SIZE = 1000
_WIDEST_WINDOW = 16_000
_PHRASES = {
    "task": "of {}",
    "queue": "in the queue {}",
    "error_type": "with the error {}",
    "batch_id": "of batch {}",
    "since": "enqueued from {}",
    "until": "enqueued before {}",
}


class Filter(TypedDict, total=False):
    state: JobState | str | None
    queue: str | None
    task: str | None
    error_type: str | None
    """The class name of the job's last error."""
    batch_id: int | None
    since: datetime | None
    """Enqueued at or after."""
    until: datetime | None
    """Enqueued before."""


def has_terms(filter: Filter) -> bool:
    return any(value is not None for value in filter.values())


def in_words(filter: Filter) -> str:
    """All of it but the state, to follow "3 failed jobs"."""
    terms = {
        name: f"{value.astimezone(UTC):%F %T} UTC" if isinstance(value, datetime) else value
        for name, value in filter.items()
        if value is not None
    }
    phrases = [phrase.format(terms[name]) for name, phrase in _PHRASES.items() if name in terms]
    return ", ".join(phrases) or "of every task and queue"


def read_filter(filter: Filter) -> tuple[JobState | None, Criteria]:
    terms: dict[str, Any] = {name: value for name, value in filter.items() if value is not None}
    for name, value in terms.items():
        if name == "queue":
            terms[name] = checks.queue_name(value)
        elif name in ("task", "error_type"):
            terms[name] = checks.name(name, value)
        elif name == "batch_id":
            checks.row_id(value)
        elif name in ("since", "until"):
            checks.moment(name, value)
        elif name != "state":
            raise ConfigError(
                f"{name!r} is not a filter.{checks.suggestion(name, Filter.__annotations__)}"
            )
    state = terms.pop("state", None)
    known = None if state is None else JobState(checks.choice("state", state, list(JobState)))
    return known, Criteria(**terms)


async def matching_ids(
    database: Database,
    state: JobState | None,
    criteria: Criteria,
    before: int | None = None,
    window: int = _WIDEST_WINDOW,
) -> AsyncIterator[list[int]]:
    """Newest first, in batches. Looks at `window` jobs at first, and then at ever more."""
    while True:
        ids, before = await administration.search(database, state, criteria, before, window)
        for start in range(0, len(ids), BATCH_SIZE):
            yield ids[start : start + BATCH_SIZE]
        if before is None:
            return
        window = min(4 * window, _WIDEST_WINDOW)
