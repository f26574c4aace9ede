"""A filter for jobs, once it has been checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from aioqueue._core.records import JobState


@dataclass(frozen=True)
class Criteria:
    state: JobState | None = None
    queue: str | None = None
    task: str | None = None
    error_type: str | None = None
    batch_id: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    finished_since: datetime | None = None
    finished_until: datetime | None = None
    where: Mapping[str, object] = field(default_factory=dict)
    exact: bool = True
