"""OpenTelemetry spans, by the messaging conventions: `instrument(jobs)`."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any
from weakref import WeakSet

from aioqueue._api.app import AioQueue
from aioqueue._api.current import CurrentJob
from aioqueue._api.task import Call
from aioqueue._core.text import message_of, traceback_of
from aioqueue._runtime.worker.execution import Execution, current_execution
from aioqueue._runtime.worker.runners.chunk import ChunkCall, jobs_in
from aioqueue.integrations._failures import noting_failure

try:
    from opentelemetry import context, propagate, trace
except ModuleNotFoundError as error:
    message = "Traces need an extra: install aioqueue-pg[opentelemetry]"
    raise ModuleNotFoundError(message, name=error.name) from None

_instrumented: WeakSet[AioQueue] = WeakSet()


def instrument(
    jobs: AioQueue, tracer_provider: trace.TracerProvider | None = None, *, same_trace: bool = False
) -> None:
    """Gives each enqueue a span, each run a span that links to it, and each step one in that.

    A run starts a trace of its own, as it may come days later, unless `same_trace` is set.
    Later calls for the same app do nothing.
    """
    if jobs not in _instrumented:
        _instrumented.add(jobs)
        spans = _Spans(trace.get_tracer("aioqueue", tracer_provider=tracer_provider), same_trace)
        hooks = jobs.backend.declarations.hooks
        hooks.around_enqueue.append(spans.send)
        hooks.around_step = spans.step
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
        execution = job.execution
        senders = [_sent_from(each) for each in jobs_in(execution)]
        sends = (trace.get_current_span(each).get_span_context() for each in senders)
        links = list({each.span_id: trace.Link(each) for each in sends if each.is_valid}.values())
        attributes: dict[str, Any] = {"aioqueue.task": job.task}
        if isinstance(execution, ChunkCall):
            attributes["messaging.batch.message_count"] = len(senders)
            parent = context.Context()  # no member's trace or baggage is the others'
        else:
            attributes |= {"messaging.message.id": str(job.id), "aioqueue.attempt": job.attempt}
            parent = senders[0]
        # Baggage comes along either way.
        token = context.attach(
            parent if self._same_trace else trace.set_span_in_context(trace.INVALID_SPAN, parent)
        )
        try:
            started = self._span("process", trace.SpanKind.CONSUMER, job.queue, attributes, links)
            with started as span, _watched(span, execution):
                result = await call_next()
                if isinstance(execution, ChunkCall) and isinstance(result, list | tuple):
                    failed = sum(isinstance(each, BaseException) for each in result)
                    span.set_attribute("aioqueue.failed_count", failed)
                return result
        finally:
            context.detach(token)

    @contextmanager
    def step(self, name: str, kind: str) -> Iterator[None]:
        execution = current_execution.get()
        started = self._tracer.start_as_current_span(
            f"step {name}",
            attributes={
                "messaging.message.id": str(execution.id),
                "aioqueue.task": execution.task,
                "aioqueue.step.name": name,
                "aioqueue.step.kind": kind,
            },
            record_exception=False,
            set_status_on_exception=False,
        )
        with started as span, _watched(span, execution):
            yield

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


@contextmanager
def _watched(span: trace.Span, execution: Execution) -> Iterator[None]:
    try:
        with noting_failure(execution, partial(_record, span)):
            yield
    finally:
        if execution.journal and execution.journal.awaited:
            span.set_attribute("aioqueue.suspended", True)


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


def _sent_from(job: Execution) -> context.Context:
    """Other programs write jobs too, and a malformed trace must not fail one."""
    stored = job.metadata.get("trace")
    pairs = stored.items() if isinstance(stored, dict) else ()
    return propagate.extract({name: value for name, value in pairs if isinstance(value, str)})


def _only(names: set[str]) -> str | None:
    return next(iter(names)) if len(names) == 1 else None
