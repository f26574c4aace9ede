"""OpenTelemetry spans, by the messaging conventions: `instrument(jobs)`."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from weakref import WeakSet

from aioqueue._api.app import AioQueue
from aioqueue._api.current import CurrentJob
from aioqueue._api.task import Call
from aioqueue._core.errors import JobTimeoutError
from aioqueue._core.policies import Snooze
from aioqueue._core.text import message_of, traceback_of
from aioqueue._runtime.worker.execution import Interruption

try:
    from opentelemetry import context, propagate, trace
except ModuleNotFoundError as error:
    message = "Traces need an extra: install aioqueue-pg[opentelemetry]"
    raise ModuleNotFoundError(message, name=error.name) from None

_instrumented: WeakSet[AioQueue] = WeakSet()


def instrument(
    jobs: AioQueue, tracer_provider: trace.TracerProvider | None = None, *, same_trace: bool = False
) -> None:
    """Gives each enqueue a span, and each run a span that links to it.

    A run starts a trace of its own, as it may come days later, unless `same_trace` is set.
    Later calls for the same app do nothing.
    """
    if jobs not in _instrumented:
        _instrumented.add(jobs)
        spans = _Spans(trace.get_tracer("aioqueue", tracer_provider=tracer_provider), same_trace)
        hooks = jobs.backend.declarations.hooks
        hooks.around_enqueue.append(spans.send)
        hooks.middleware.insert(0, spans.process)  # outermost, so other middleware is traced too


class _Spans:
    def __init__(self, tracer: trace.Tracer, same_trace: bool) -> None:
        self._tracer = tracer
        self._same_trace = same_trace

    @contextmanager
    def send(self, calls: Sequence[Call[Any]]) -> Iterator[dict[str, Any]]:
        tasks = {call.task for call in calls}
        attributes: dict[str, Any] = {}
        if len(calls) != 1:
            attributes["messaging.batch.message_count"] = len(calls)
        if name := _only({task.name for task in tasks}):
            attributes["aioqueue.task"] = name
        queue = _only({task.queue for task in tasks})
        with self._span("send", trace.SpanKind.PRODUCER, queue, attributes) as span:
            carrier: dict[str, str] = {}
            propagate.inject(carrier)
            try:
                yield {"trace": carrier} if carrier else {}
            except Exception as error:
                _record(span, error)
                raise

    async def process(self, job: CurrentJob, call_next: Callable[[], Awaitable[Any]]) -> Any:
        sent = propagate.extract(_carrier(job))
        sender = trace.get_current_span(sent).get_span_context()
        links = [trace.Link(sender)] if sender.is_valid else []
        attributes = {
            "messaging.message.id": str(job.id),
            "aioqueue.task": job.task,
            "aioqueue.attempt": job.attempt,
        }
        # Baggage comes along either way.
        token = context.attach(
            sent if self._same_trace else trace.set_span_in_context(trace.INVALID_SPAN, sent)
        )
        try:
            with self._span(
                "process", trace.SpanKind.CONSUMER, job.queue, attributes, links
            ) as span:
                return await _watched(span, job, call_next)
        finally:
            context.detach(token)

    def _span(
        self,
        operation: str,
        kind: trace.SpanKind,
        queue: str | None,
        attributes: dict[str, Any],
        links: Sequence[trace.Link] = (),
    ) -> AbstractContextManager[trace.Span]:
        return self._tracer.start_as_current_span(
            f"{operation} {queue}" if queue else operation,
            kind=kind,
            links=links,
            attributes={
                "messaging.system": "aioqueue",
                "messaging.operation.name": operation,
                "messaging.operation.type": operation,
                **({"messaging.destination.name": queue} if queue else {}),
                **attributes,
            },
            record_exception=False,
            set_status_on_exception=False,
        )


async def _watched(span: trace.Span, job: CurrentJob, call: Callable[[], Awaitable[Any]]) -> Any:
    """A snooze, a cancellation and a shutdown are not errors."""
    try:
        return await call()
    except BaseException as error:
        if job.execution.interruption is None and not isinstance(error, Snooze):
            _record(span, error)
        raise
    finally:
        # The task sees a timeout as a cancellation, and a thread not at all.
        if job.execution.interruption is Interruption.TIMEOUT:
            _record(span, JobTimeoutError("Ran past its timeout"))


def _record(span: trace.Span, error: BaseException) -> None:
    """Not `span.record_exception`, which raises if the error cannot be printed."""
    kind, message = type(error).__qualname__, message_of(error)
    span.set_attribute("error.type", kind)
    span.set_status(trace.StatusCode.ERROR, f"{kind}: {message}")
    span.add_event(
        "exception",
        {
            "exception.type": kind,
            "exception.message": message,
            "exception.stacktrace": traceback_of(error),
        },
    )


def _carrier(job: CurrentJob) -> dict[str, str]:
    """Other programs write jobs too, and a malformed trace must not fail one."""
    stored = job.metadata.get("trace")
    pairs = stored.items() if isinstance(stored, dict) else ()
    return {name: value for name, value in pairs if isinstance(value, str)}


def _only(names: set[str]) -> str | None:
    return next(iter(names)) if len(names) == 1 else None
