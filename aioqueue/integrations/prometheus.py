"""Prometheus metrics: `instrument(jobs)`."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from typing import Any

import anyio
import anyio.to_thread

from aioqueue import events
from aioqueue._api.app import AioQueue
from aioqueue._core.errors import ConfigError

try:
    from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
    from prometheus_client.multiprocess import MultiProcessCollector
except ModuleNotFoundError as error:
    message = "Metrics need an extra: install aioqueue-pg[prometheus]"
    raise ModuleNotFoundError(message, name=error.name) from None

from aioqueue.integrations._queue_gauges import QueueGauges

_SIZES = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 10_000)
_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600)
_CONTENT_TYPE = b"text/plain; version=0.0.4; charset=utf-8"
_OUTCOMES: dict[type[events.JobSettled], str] = {
    events.JobFinished: "finished",
    events.JobFailed: "failed",
    events.JobRetried: "retried",
    events.JobSnoozed: "snoozed",
    events.JobSuspended: "suspended",
    events.JobDiscarded: "discarded",
    events.JobCancelled: "cancelled",
    events.JobReleased: "released",
    events.JobTaskUnknown: "task_unknown",
}


class Metrics:
    """An app's metrics, and an ASGI app that serves them. Made by `instrument`."""

    def __init__(self, jobs: AioQueue, registry: CollectorRegistry) -> None:
        def counter(name: str, help: str, *labels: str) -> Callable[..., Counter]:
            # Cached, because finding a metric by its labels costs more than updating it.
            return cache(Counter(f"aioqueue_{name}", help, labels, registry=registry).labels)

        def histogram(
            name: str, help: str, *more_labels: str, buckets: Sequence[float] = _SECONDS
        ) -> Callable[..., Histogram]:
            labels = ("task", "queue", *more_labels)
            metric = Histogram(f"aioqueue_{name}", help, labels, registry=registry, buckets=buckets)
            return cache(metric.labels)

        enqueued = counter("jobs_enqueued", "Jobs enqueued from here.", "task", "queue")
        settled = counter("jobs_settled", "Claims that ended.", "task", "queue", "outcome")
        errors = counter("internal_errors", "Errors in roles and listeners.", "source")
        stalls = Counter(
            "aioqueue_loop_stalled_seconds", "Time with the event loop blocked.", registry=registry
        )
        waits = histogram("job_wait_seconds", "Time from becoming ready to being claimed.")
        runs = histogram("job_run_seconds", "Time that a task ran for.")
        # Not by name, since a loop may make up any number of names.
        steps = histogram("step_seconds", "Time that a run spent on a step it saved.", "kind")
        chunks = histogram("chunk_size", "Jobs in one call of a chunked task.", buckets=_SIZES)

        @jobs.on(events.JobSettled)
        def count_outcome(event: events.JobSettled) -> None:
            settled(event.task, event.queue, _OUTCOMES[type(event)]).inc()
            if event.duration is not None:
                runs(event.task, event.queue).observe(event.duration)

        @jobs.on(events.StepSaved)
        def time_step(event: events.StepSaved) -> None:
            steps(event.task, event.queue, event.kind).observe(event.duration)

        @jobs.on(events.ChunkStarted)
        def measure_chunk(event: events.ChunkStarted) -> None:
            chunks(event.task, event.queue).observe(len(event.job_ids))

        jobs.on(events.JobEnqueued)(lambda event: enqueued(event.task, event.queue).inc())
        jobs.on(events.JobStarted)(lambda job: waits(job.task, job.queue).observe(job.waited))
        jobs.on(events.InternalError)(lambda event: errors(event.source).inc())
        jobs.on(events.LoopStalled)(lambda event: stalls.inc(event.seconds))

        if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            # The files hold all processes' figures, those of this one included.
            registry = CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        registry.register(QueueGauges(jobs))
        self.registry = registry

    async def render(self) -> bytes:
        """The whole registry, in Prometheus's text format."""
        # Its own limiter: the host's threads may all be taken.
        limiter = anyio.CapacityLimiter(1)
        return await anyio.to_thread.run_sync(generate_latest, self.registry, limiter=limiter)

    async def __call__(
        self, scope: Mapping[str, Any], receive: object, send: Callable[[Any], Awaitable[None]]
    ) -> None:
        body = await self.render()
        headers = [(b"content-type", _CONTENT_TYPE)]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


_instrumented: dict[AioQueue, tuple[CollectorRegistry, Metrics]] = {}


def instrument(jobs: AioQueue, registry: CollectorRegistry = REGISTRY) -> Metrics:
    """Starts measuring. Later calls for the same app return the first one's `Metrics`."""
    if jobs not in _instrumented:
        if any(taken is registry for taken, _ in _instrumented.values()):
            raise ConfigError(
                "Another app's metrics are in this registry. Give each app its own: "
                "instrument(jobs, registry=CollectorRegistry())"
            )
        _instrumented[jobs] = registry, Metrics(jobs, registry)
    return _instrumented[jobs][1]
