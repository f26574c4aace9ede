"""The terms by which `jobs.admin` picks jobs."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypedDict

from aioqueue._core import checks, where
from aioqueue._core.criteria import Criteria
from aioqueue._core.errors import ConfigError
from aioqueue._core.records import JobState

TIMES = ("since", "until", "finished_since", "finished_until")
_LAST = datetime.max.replace(tzinfo=UTC)
_PHRASES = {
    "task": "of {}",
    "queue": "in the queue {}",
    "error_type": "with the error {}",
    "where": "with {}",
    "batch_id": "of batch {}",
    "since": "enqueued from {}",
    "until": "enqueued before {}",
    "finished_since": "ended from {}",
    "finished_until": "ended before {}",
}
_PHRASES_FOR_PARTS = {
    "task": "of any task with “{}” in its name",
    "queue": "in any queue with “{}” in its name",
    "error_type": "with any error that has “{}” in its name",
}


class Filter(TypedDict, total=False):
    """Picks the jobs that match all the terms that are given."""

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
    finished_since: datetime | None
    finished_until: datetime | None
    where: Mapping[str, object] | None
    """Values among its arguments or in its context, by name."""
    exact: bool
    """If false, letter case is ignored, and a part of a queue, task or error type is enough."""


def terms_of(filter: Filter) -> dict[str, Any]:
    """Those that narrow it."""
    return {
        name: value
        for name, value in filter.items()
        if value is not None and name != "exact" and (name, value) != ("where", {})
    }


def in_words(filter: Filter) -> str:
    """All of it but the state, to follow "3 failed jobs"."""
    terms = terms_of(filter)
    for name in terms.keys() & TIMES:
        terms[name] = f"{terms[name].astimezone(UTC):%F %T} UTC"
    if "where" in terms:
        terms["where"] = " and ".join(
            f"the value {value}" if name == where.ANY_NAME else f"{name}={value}"
            for name, value in terms["where"].items()
        )
    known = _PHRASES if filter.get("exact", True) else _PHRASES | _PHRASES_FOR_PARTS
    phrases = [phrase.format(terms[name]) for name, phrase in known.items() if name in terms]
    return ", ".join(phrases) or "of every task and queue"


def read_filter(filter: Filter) -> Criteria:
    terms = terms_of(filter)
    for name, value in terms.items():
        if name == "state":
            terms[name] = JobState(checks.choice(name, value, list(JobState)))
        elif name == "queue":
            terms[name] = checks.queue_name(value)
        elif name in ("task", "error_type"):
            terms[name] = checks.name(name, value)
        elif name == "batch_id":
            checks.row_id(value)
        elif name == "where":
            terms[name] = where.read(value)
        elif name in TIMES:
            terms[name] = checks.moment(name, value)
        else:
            raise ConfigError(
                f"{name!r} is not a filter.{checks.suggestion(name, Filter.__annotations__)}"
            )
    if "finished_since" in terms and terms["finished_since"] > terms.get("finished_until", _LAST):
        raise ConfigError("finished_since must not be later than finished_until")
    checks.flag("exact", exact := filter.get("exact", True))
    return Criteria(**terms, exact=exact)
