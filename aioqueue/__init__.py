"""An asyncio-native job queue on PostgreSQL."""

from aioqueue import events
from aioqueue.app import AioQueue
from aioqueue.current import CurrentJob, current_job
from aioqueue.enqueuing import enqueue, enqueue_batch, enqueue_many, enqueue_sync
from aioqueue.errors import (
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
    UnknownTaskError,
)
from aioqueue.job import Batch, Job
from aioqueue.policies import Limit, Rate, Retry, Snooze, Unique
from aioqueue.records import Health, JobInfo, JobState
from aioqueue.settings import Worker
from aioqueue.task import Call, Task

__all__ = [
    "AioQueue",
    "AioQueueError",
    "ArgumentError",
    "Batch",
    "Call",
    "ConfigError",
    "CurrentJob",
    "DatabaseUnavailableError",
    "EnqueueError",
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
    "Snooze",
    "Task",
    "Unique",
    "UnknownTaskError",
    "Worker",
    "current_job",
    "enqueue",
    "enqueue_batch",
    "enqueue_many",
    "enqueue_sync",
    "events",
]
