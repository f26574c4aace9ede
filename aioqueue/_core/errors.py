"""Every error that aioqueue raises."""

from aioqueue._core.records import ErrorInfo, JobState


class AioQueueError(Exception):
    """The base of all of aioqueue's errors."""


class ConfigError(AioQueueError):
    """A DSN, setting, policy or task declaration cannot be used."""


class SchemaError(AioQueueError):
    """The database's schema is missing, or is not the version that this code needs."""


class DatabaseUnavailableError(AioQueueError):
    """PostgreSQL cannot be reached. A statement that was under way may have committed."""


class EnqueueError(AioQueueError):
    """A job was refused, or could not be stored."""


class NotConnectedError(EnqueueError):
    """The app was used outside `async with jobs:` and `jobs.running()`."""


class ArgumentError(AioQueueError):
    """A job's stored arguments do not fit its task's signature."""


class StepError(AioQueueError):
    """A step was misused, or what it has saved does not fit today's code. It fails the job."""


class UnknownTaskError(AioQueueError):
    """No worker that knows a job's task appeared within `unknown_task_timeout`."""


class JobTimeoutError(AioQueueError):
    """A job ran for longer than its task's `timeout`."""


class ProcessPrunedError(AioQueueError):
    """The process that ran a job stopped showing signs of life."""


class ProcessExitError(AioQueueError):
    """The child process that ran a job exited."""


class JobNotFoundError(AioQueueError):
    """A job or batch was never committed, or has been cleared."""


class JobStateError(AioQueueError):
    """A job or batch is in a state that does not allow the action."""


class ResultError(AioQueueError):
    """A job succeeded, but its result could not be stored or read."""


class JobFailedError(AioQueueError):
    """An awaited job ended without a result. `error` is its last error, if it had one."""

    def __init__(self, job_id: int, state: JobState, error: ErrorInfo | None) -> None:
        super().__init__(job_id, state, error)
        self.job_id = job_id
        self.state = state
        self.error = error

    def __str__(self) -> str:
        ending = "failed" if self.state is JobState.FAILED else f"was {self.state}"
        cause = f": {self.error.type}: {self.error.message}" if self.error else ""
        return f"Job {self.job_id} {ending}{cause}"
