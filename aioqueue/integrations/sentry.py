"""Reports to Sentry the jobs that fail for good: `instrument(jobs)`."""

import asyncio
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any
from weakref import WeakSet

from structlog.contextvars import get_contextvars

from aioqueue import events
from aioqueue._api.app import AioQueue
from aioqueue._api.current import CurrentJob
from aioqueue._core.errors import JobTimeoutError
from aioqueue._runtime.worker.runners.chunk import ChunkCall, jobs_in
from aioqueue._tasks.declarations import Declarations
from aioqueue.integrations._failures import noting_failure

try:
    import sentry_sdk
    from sentry_sdk.scope import add_global_event_processor, use_isolation_scope
except ModuleNotFoundError as error:
    message = "Sentry needs an extra: install aioqueue-pg[sentry]"
    raise ModuleNotFoundError(message, name=error.name) from None

_instrumented: WeakSet[AioQueue] = WeakSet()
_MOST_IDS = 100
_HEAD_START = 0.01
"""A thread is looked at this long before its timeout, which may send it elsewhere."""


def instrument(jobs: AioQueue) -> None:
    """Gives each run a scope and a span of its own, and reports final failures and internal errors.

    Later calls for the same app do nothing.
    """
    if jobs not in _instrumented:
        _instrumented.add(jobs)
        declarations = jobs.backend.declarations
        reporter = _Reporter(declarations)
        declarations.hooks.middleware.insert(0, reporter.isolate)
        declarations.wrap_threads(_noting_the_thread)
        jobs.on(events.JobSettled)(reporter.settle)
        jobs.on(events.InternalError)(_report_internal_error)
        _drop_duplicate_log_events()


@dataclass
class _Run:
    scope: sentry_sdk.Scope
    log_fields: dict[str, Any] = field(default_factory=dict)
    reported: dict[int, BaseException] = field(default_factory=dict)
    thread: int | None = None
    frames_at_timeout: list[dict[str, Any]] | None = None

    def is_first_report_of(self, error: BaseException) -> bool:
        """One error may fail all the jobs of a chunk. Their timeouts have one cause."""
        if isinstance(error, JobTimeoutError):
            error = error.__cause__ or error
        is_first = id(error) not in self.reported
        self.reported[id(error)] = error
        return is_first

    def look_at_thread(self) -> None:
        if frame := sys._current_frames().get(self.thread or 0):
            self.frames_at_timeout = [
                {
                    "abs_path": each.filename,
                    "filename": each.filename,
                    "function": each.name,
                    "lineno": each.lineno,
                    "context_line": each.line,
                }
                for each in traceback.extract_stack(frame)
            ]


_current_run: ContextVar[_Run] = ContextVar("aioqueue_sentry_run")


class _Reporter:
    def __init__(self, declarations: Declarations) -> None:
        self._tasks = declarations.tasks
        self._unsettled: dict[int, _Run] = {}
        """Whether a failure is final is known only once it has been committed."""

    async def isolate(self, job: CurrentJob, call_next: Callable[[], Awaitable[Any]]) -> Any:
        task, timer = self._tasks[job.task], None
        with sentry_sdk.isolation_scope() as scope:
            scope.clear_breadcrumbs()
            scope.set_new_propagation_context()
            _describe(scope, job.id, job.task, job.queue, job.attempt)
            scope.set_context("job", get_contextvars())
            ids = [each.id for each in jobs_in(job.execution)]
            if isinstance(job.execution, ChunkCall):
                scope.set_context("chunk", {"size": len(ids), "job_ids": ids[:_MOST_IDS]})
            run = _Run(scope)
            _current_run.set(run)
            if task.timeout and not task.is_async:
                delay = task.timeout - _HEAD_START
                timer = asyncio.get_running_loop().call_later(delay, run.look_at_thread)
            try:
                with _span_for(job):
                    return await call_next()
            finally:
                if timer:
                    timer.cancel()
                run.log_fields = get_contextvars()
                self._unsettled |= dict.fromkeys(ids, run)

    def settle(self, event: events.JobSettled) -> None:
        run = self._unsettled.pop(event.job_id, None)
        if not isinstance(event, events.JobFailed) or event.error is None:
            return
        run = run or _Run(_blank_scope())
        if not run.is_first_report_of(event.error):
            return
        scope = run.scope.fork()
        _describe(scope, event.job_id, event.task, event.queue, event.attempt)
        # Listeners run in the job's context, which is all there is of one that did not run here.
        scope.set_context("job", run.log_fields | get_contextvars())
        with use_isolation_scope(scope), sentry_sdk.new_scope() as current:
            # Sentry has named this scope after the last query that the worker ran.
            current.set_transaction_name(event.task, source="task")
            if event.error.__traceback__ is None:  # no frames tell one task's from another's
                current.fingerprint = ["{{ default }}", event.task]
            if isinstance(event.error, JobTimeoutError):
                current.add_event_processor(partial(_show_where, run))
            _capture(current, event.error)


@contextmanager
def _span_for(job: CurrentJob) -> Iterator[None]:
    """Without it, each query of the job's would start a trace, and name the job's events."""
    span = sentry_sdk.start_span(
        name=job.task,
        attributes={
            "sentry.op": "queue.process",
            "sentry.segment.name.source": "task",
            "messaging.system": "aioqueue",
            "messaging.destination.name": job.queue,
            "messaging.message.id": str(job.id),
        },
        parent_span=None,
    )

    def mark_failed(error: BaseException) -> None:
        span.status = "error"

    try:
        with noting_failure(job.execution, mark_failed):
            yield
    finally:
        span.end()


def _blank_scope() -> sentry_sdk.Scope:
    """A role's breadcrumbs are its queries, whose parameters hold other jobs' data."""
    scope = sentry_sdk.get_isolation_scope().fork()
    scope.clear_breadcrumbs()
    return scope


@contextmanager
def _noting_the_thread() -> Iterator[None]:
    run = _current_run.get(None)
    if run:
        run.thread = threading.get_ident()
    try:
        yield
    finally:
        if run:
            run.thread = None


def _describe(scope: sentry_sdk.Scope, job_id: int, task: str, queue: str, attempt: int) -> None:
    scope.set_tags({"task": task, "queue": queue, "job_id": str(job_id), "attempt": str(attempt)})


def _capture(scope: sentry_sdk.Scope, error: BaseException) -> None:
    def mark_unhandled(report: Any, hint: object) -> Any:
        for each in report["exception"]["values"]:
            each["mechanism"] = (each.get("mechanism") or {}) | {
                "type": "aioqueue",
                "handled": False,
            }
        return report

    scope.add_event_processor(mark_unhandled)
    sentry_sdk.capture_exception(error)


def _show_where(run: _Run, report: Any, hint: object) -> Any:
    """A timeout was never raised, so it borrows the frames of the interruption that caused it."""
    *causes, timeout = report["exception"]["values"]
    if run.frames_at_timeout:
        timeout["stacktrace"] = {"frames": run.frames_at_timeout}
    elif causes and "stacktrace" in causes[-1]:
        timeout["stacktrace"] = causes[-1].pop("stacktrace")
    return report


def _report_internal_error(event: events.InternalError) -> None:
    with use_isolation_scope(_blank_scope()), sentry_sdk.new_scope() as scope:
        scope.set_transaction_name("aioqueue", source="component")
        scope.set_tag("source", event.source)
        _capture(scope, event.error)


@cache
def _drop_duplicate_log_events() -> None:
    """Where structlog writes through `logging`, Sentry makes an event of each error's line too."""

    def drop(event: Any, hint: Any) -> Any:
        record = hint.get("log_record")
        is_ours = record is not None and record.name == "aioqueue"
        is_reported = is_ours and any(
            line in str(record.msg) for line in ("job failed", "internal error")
        )
        return None if is_reported else event

    add_global_event_processor(drop)
