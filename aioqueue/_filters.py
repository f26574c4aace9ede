"""The terms by which `jobs.admin` picks jobs."""

from datetime import datetime
from typing import Any, TypedDict

from aioqueue import _checks
from aioqueue._store.inspection import Criteria
from aioqueue.errors import ConfigError
from aioqueue.records import JobState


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


def read_filter(filter: Filter) -> tuple[JobState | None, Criteria]:
    terms: dict[str, Any] = {name: value for name, value in filter.items() if value is not None}
    for name, value in terms.items():
        if name in ("queue", "task", "error_type"):
            terms[name] = _checks.name(name, value)
        elif name == "batch_id":
            _checks.row_id(value)
        elif name in ("since", "until"):
            _checks.moment(name, value)
        elif name != "state":
            raise ConfigError(
                f"{name!r} is not a filter.{_checks.suggestion(name, Filter.__annotations__)}"
            )
    state = terms.pop("state", None)
    known = None if state is None else JobState(_checks.choice("state", state, list(JobState)))
    return known, Criteria(**terms)
