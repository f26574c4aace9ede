"""A job that is ready to insert."""

from typing import Any, TypedDict


class JobOptions(TypedDict, total=False):
    """The fields of the database's type `job_options`."""

    delay: float
    due_at: str
    gate: str
    gate_key: str
    next_gate: str
    next_gate_key: str
    is_ordered: bool
    may_drop: bool
    unique_key: str
    until_end: bool
    replaces: bool
    fair_key: str
    fair_weight: float
    metadata: dict[str, Any]
    expires_after: float
    on_failure: dict[str, Any]
    chunk_group: str
    chunk_size: int
    chunk_within: float
    parent_id: int
    parent_step: str
    reserved_id: int
    prerequisites: list[int]
    prerequisite_transactions: list[int | None]


NewJob = tuple[str, str, int, str, JobOptions | None]
"""Its task, queue, priority, arguments as JSON, and options. A named tuple costs several times as
much to make, and a bulk enqueue makes one for each job."""


def stored(job: NewJob) -> dict[str, Any]:
    """As the database's type `stored_job`, to be enqueued later."""
    task, queue, priority, arguments, options = job
    return {
        "task": task,
        "queue": queue,
        "priority": priority,
        "arguments": arguments,
        "options": options or {},
    }


def with_options(job: NewJob, changes: JobOptions) -> NewJob:
    task, queue, priority, arguments, options = job
    return task, queue, priority, arguments, {**(options or {}), **changes}


def with_metadata(job: NewJob, metadata: dict[str, Any]) -> NewJob:
    """What the job has already stays."""
    return with_options(job, {"metadata": metadata | (job[4] or {}).get("metadata", {})})


def without_uniqueness(job: NewJob) -> NewJob:
    task, queue, priority, arguments, options = job
    options = options.copy() if options else {}
    options.pop("unique_key", None)
    return task, queue, priority, arguments, options
