"""The names that `aioqueue` exports."""

from aioqueue import events
from aioqueue._api.app import AioQueue
from aioqueue._api.current import CurrentJob, current_job
from aioqueue._api.enqueuing import enqueue, enqueue_batch, enqueue_many, enqueue_sync
from aioqueue._api.handles import Batch, Job
from aioqueue._api.steps import step
from aioqueue._api.steps.signals import Signal
from aioqueue._api.task import Call, Task
from aioqueue._core.depends import Depends
from aioqueue._core.errors import (
    AioQueueError,
    ArgumentError,
    ConfigError,
    DatabaseUnavailableError,
    EnqueueError,
    JobFailedError,
    JobNotFoundError,
    JobStateError,
    JobTimeoutError,
    NotConnectedError,
    ProcessExitError,
    ProcessPrunedError,
    ResultError,
    SchemaError,
    StepError,
    UnknownTaskError,
)
from aioqueue._core.masking.names import add_secret_names
from aioqueue._core.policies import Fair, Limit, Rate, Retry, Snooze, Unique
from aioqueue._core.records import Health, JobInfo, JobState
from aioqueue._core.settings import Worker

__all__ = [
    "AioQueue",
    "AioQueueError",
    "ArgumentError",
    "Batch",
    "Call",
    "ConfigError",
    "CurrentJob",
    "DatabaseUnavailableError",
    "Depends",
    "EnqueueError",
    "Fair",
    "Health",
    "Job",
    "JobFailedError",
    "JobInfo",
    "JobNotFoundError",
    "JobState",
    "JobStateError",
    "JobTimeoutError",
    "Limit",
    "NotConnectedError",
    "ProcessExitError",
    "ProcessPrunedError",
    "Rate",
    "ResultError",
    "Retry",
    "SchemaError",
    "Signal",
    "Snooze",
    "StepError",
    "Task",
    "Unique",
    "UnknownTaskError",
    "Worker",
    "add_secret_names",
    "current_job",
    "enqueue",
    "enqueue_batch",
    "enqueue_many",
    "enqueue_sync",
    "events",
    "step",
]
