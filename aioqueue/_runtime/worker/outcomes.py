"""What a claim can come to, and how a task's rules turn an error into one of those."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aioqueue import events
from aioqueue._client.activity import Activity
from aioqueue._core import threads
from aioqueue._core.errors import ProcessExitError, ProcessPrunedError
from aioqueue._core.logs import log, logs_each_job
from aioqueue._core.policies import ErrorTypes, Snooze, exponential_wait
from aioqueue._core.text import message_of, printable, traceback_of
from aioqueue._runtime.worker import frames
from aioqueue._tasks import new_jobs
from aioqueue._tasks.declarations import TaskDefinition
from aioqueue._tasks.hooks import Hooks

_STATES: dict[type[events.JobSettled], str] = {
    events.JobFinished: "finished",
    events.JobFailed: "failed",
    events.JobDiscarded: "discarded",
    events.JobCancelled: "cancelled",
    events.JobSuspended: "suspended",
}
_CRASHES = ProcessPrunedError, ProcessExitError
_RUNNERS = str(Path(__file__).with_name("runners")), threads.__file__
"""Their frames are the same in every job's traceback, and would be most of a short one."""


@dataclass(slots=True)
class Outcome:
    kind: type[events.JobSettled]
    error: BaseException | None = None
    delay: float | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    """More fields of the database's type `outcome`."""
    description: dict[str, str] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if self.error is not None:
            self.description = describe(self.error)

    @property
    def state(self) -> str:
        return _STATES.get(self.kind, "waiting")

    def stored(self, job_id: int, claim: int, *, has_started: bool) -> dict[str, Any]:
        return {
            "job_id": job_id,
            "claim": claim,
            "state": self.state,
            "delay": self.delay,
            "has_started": has_started,
            "error": self.description,
            "has_crashed": isinstance(self.error, _CRASHES),
            **self.extras,
        }

    def add_handler(self, task: TaskDefinition, arguments: str) -> None:
        """Has the task's failure handler enqueued, if this is a failure."""
        if task.on_failure and self.kind is events.JobFailed:
            self.extras["on_failure"] = new_jobs.stored(task.on_failure.job_for(arguments))

    def overruled(self) -> Outcome:
        """What it comes to if the job has been cancelled meanwhile."""
        return Outcome(events.JobCancelled, self.error)

    def count(self, activity: Activity, task: str, queue: str, duration: float | None) -> None:
        activity.count_outcome(task, queue, duration, self.state, self.error is not None)

    def announce(
        self,
        hooks: Hooks,
        job_id: int,
        task: str,
        queue: str,
        attempt: int,
        duration: float | None,
        metadata: Mapping[str, Any],
    ) -> None:
        def tell(context: dict[str, Any]) -> None:
            about = {**context, "job_id": job_id, "task": task, "queue": queue, "attempt": attempt}
            self._log(about, duration)
            if hooks.listeners:
                hooks.emit(
                    self.kind(job_id, task, queue, attempt, duration, self.error, self.delay)
                )

        if hooks.context and metadata:
            hooks.context.run(metadata, tell)
        else:
            tell({})
        if self.error is not None:  # once async listeners have begun, for those that read locals
            asyncio.get_running_loop().call_soon(frames.release, self.error)

    def _log(self, about: dict[str, Any], duration: float | None) -> None:
        if error := self.description:
            about["task"] = printable(about["task"])
            about["error"] = f"{error['type']}: {error['message']}"
            if self.kind is events.JobFailed:
                log.error("job failed", **about, exception=error["traceback"])
            elif self.kind is events.JobRetried:
                log.warning("job will be retried", **about, delay=self.delay)
            elif self.kind is events.JobDiscarded:
                log.info("job discarded", **about)
        elif self.kind is events.JobFinished and logs_each_job():
            log.debug("job finished", **about, duration=duration)


def describe(error: BaseException) -> dict[str, str]:
    return {
        "type": printable(type(error).__name__, 200),
        "message": message_of(error),
        "traceback": traceback_of(error, _RUNNERS),
    }


def released(delay: float = 0, **extras: Any) -> Outcome:
    return Outcome(events.JobReleased, delay=delay, extras=extras)


def suspended(awaited_steps: list[str]) -> Outcome:
    return Outcome(events.JobSuspended, extras={"awaited_steps": awaited_steps})


def unjudged(crash: BaseException) -> Outcome:
    """Leaves it to a worker that knows the task to apply its rules to this error."""
    error = {"type": type(crash).__name__, "message": str(crash)}
    return Outcome(events.JobTaskUnknown, extras={"unjudged_crash": error})


def judge(
    task: TaskDefinition,
    error: BaseException,
    attempt: int,
    hooks: Hooks,
    errors_by_rule: Mapping[str, int] | None = None,
) -> Outcome:
    """Never raises: a job left without an outcome would pass for a success."""
    try:
        return _apply_rules(task, error, attempt, hooks, errors_by_rule or {})
    except BaseException as broken_rule:
        hooks.report(f"the retry rule of {task.name}", broken_rule)
        return Outcome(events.JobFailed, error)


def _apply_rules(
    task: TaskDefinition,
    error: BaseException,
    attempt: int,
    hooks: Hooks,
    errors_by_rule: Mapping[str, int],
) -> Outcome:
    causes = _leaves(error)
    snoozes = [cause for cause in causes if isinstance(cause, Snooze)]
    if len(snoozes) == len(causes):
        return _snoozed(task, snoozes)
    if _matches(error, causes, task.discard_on):
        return Outcome(events.JobDiscarded, error)
    rule = next((rule for rule in task.retry if _matches(error, causes, rule.on)), None)
    if rule is None:
        return Outcome(events.JobFailed, error)
    extras: dict[str, Any] = {"queue": rule.queue, "priority": rule.priority}
    if len(task.retry) > 1:  # else every attempt so far has been this rule's
        attempt = errors_by_rule.get(rule.name, 0) + 1
        extras["errors_by_rule"] = {**errors_by_rule, rule.name: attempt}
    if attempt >= rule.attempts:
        return Outcome(events.JobFailed, error)
    try:
        wait = rule.seconds_after(attempt, error if isinstance(error, rule.on) else causes[0])
    except BaseException as broken_wait:
        hooks.report(f"the retry rule of {task.name}", broken_wait)
        wait = exponential_wait(attempt)
    return Outcome(events.JobRetried, error, wait, extras)


def _snoozed(task: TaskDefinition, snoozes: list[Snooze]) -> Outcome:
    pause = max((snooze.seconds for snooze in snoozes if snooze.whole_rate), default=None)
    if pause is not None and not task.has_rate:
        log.warning("whole_rate pauses nothing, since the task has no rate", task=task.name)
    delay = max(snooze.seconds for snooze in snoozes)
    return Outcome(events.JobSnoozed, delay=delay, extras={"rate_pause": pause})


def _leaves(error: BaseException) -> list[BaseException]:
    """A task group wraps what its tasks raise."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


def _matches(error: BaseException, causes: list[BaseException], kinds: ErrorTypes) -> bool:
    # A cancellation that gets here came from the job's own code, so it is an error like any other.
    if isinstance(error, asyncio.CancelledError) and isinstance(Exception(), kinds):
        return True
    return isinstance(error, kinds) or all(isinstance(cause, kinds) for cause in causes)
