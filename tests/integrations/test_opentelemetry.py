import asyncio
import time
from contextlib import nullcontext, suppress

import pytest
from opentelemetry import baggage, context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from aioqueue import (
    NotConnectedError,
    Snooze,
    current_job,
    enqueue,
    enqueue_many,
    enqueue_sync,
    step,
)
from aioqueue.integrations import opentelemetry
from tests.support.waiting import reaches, until


class Traces:
    def __init__(self):
        self._exporter = InMemorySpanExporter()
        self.provider = TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.span = self.provider.get_tracer("shop").start_as_current_span

    def named(self, name):
        return [span for span in self._exporter.get_finished_spans() if span.name == name]

    async def one(self, name):
        [span] = await until(lambda: self.named(name))
        return span


@pytest.fixture
def traces():
    return Traces()


@pytest.mark.parametrize("same_trace", [False, True])
@pytest.mark.parametrize("way", ["plain", "transaction", "thread"])
async def test_a_run_links_to_the_request_that_enqueued_it(jobs, traces, db, same_trace, way):
    opentelemetry.instrument(jobs, traces.provider, same_trace=same_trace)
    opentelemetry.instrument(jobs, traces.provider)

    @jobs.task(name="receipt", queue="mail")
    def receipt() -> str:
        with traces.span("smtp"):
            return baggage.get_baggage("tenant")

    async with jobs.running():
        token = context.attach(baggage.set_baggage("tenant", "acme"))
        with traces.span("request"):
            if way == "thread":
                job = await asyncio.to_thread(enqueue_sync, receipt)
            else:
                job = await enqueue(receipt.using(conn=db if way == "transaction" else None))
        context.detach(token)
        assert await job.result() == "acme"

    request, send = await traces.one("request"), await traces.one("send mail")
    run, inner = await traces.one("process mail"), await traces.one("smtp")
    assert (send.kind, run.kind) == (SpanKind.PRODUCER, SpanKind.CONSUMER)
    assert (send.parent, inner.parent) == (request.context, run.context)
    assert [link.context.span_id for link in run.links] == [send.context.span_id]
    assert (run.context.trace_id == request.context.trace_id) is same_trace
    assert dict(run.attributes) == {
        "messaging.system": "aioqueue",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": "mail",
        "messaging.message.id": str(job.id),
        "aioqueue.task": "receipt",
        "aioqueue.attempt": 1,
    }


async def test_a_bulk_enqueue_is_one_span(jobs, traces):
    opentelemetry.instrument(jobs, traces.provider)

    @jobs.task
    async def work(): ...

    async with jobs.running():
        for job in await enqueue_many([work.prepare(), work.using(queue="other").prepare()]):
            await job.result()
    send = await traces.one("send")
    assert send.attributes["messaging.batch.message_count"] == 2
    for name in ("process default", "process other"):
        assert (await traces.one(name)).links[0].context.span_id == send.context.span_id


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("error", "recorded"),
    [(KeyError("x"), "KeyError"), (Unprintable(), "Unprintable"), (Snooze(3600), None)],
    ids=["error", "unprintable", "snooze"],
)
async def test_errors_are_recorded_and_reach_the_job_unchanged(jobs, traces, error, recorded):
    opentelemetry.instrument(jobs, traces.provider)

    @jobs.task
    async def raises():
        raise error

    async with jobs:
        async with jobs.running():
            job = await enqueue(raises)
            run = await traces.one("process default")
        assert [each.type for each in (await job.info()).errors] == [recorded] * bool(recorded)
    assert run.attributes.get("error.type") == recorded
    assert (run.status.status_code is StatusCode.ERROR) is bool(recorded)


async def test_a_timeout_is_an_error_and_a_cancellation_is_not(jobs, traces):
    opentelemetry.instrument(jobs, traces.provider)
    started = asyncio.Event()

    @jobs.task(queue="coroutine", timeout=0.01)
    async def slow():
        await asyncio.sleep(3600)

    @jobs.task(queue="thread", timeout=0.01)
    def slow_thread():
        while not current_job().stopping:
            time.sleep(0.01)

    @jobs.task(queue="cancelled")
    async def endless():
        started.set()
        await asyncio.sleep(3600)

    async with jobs.running():
        await enqueue(slow), await enqueue(slow_thread)
        job = await enqueue(endless)
        await started.wait()
        await job.cancel()
        for queue in ("coroutine", "thread"):
            run = await traces.one(f"process {queue}")
            assert run.attributes["error.type"] == "JobTimeoutError"
        assert (await traces.one("process cancelled")).status.status_code is StatusCode.UNSET


async def test_a_failed_enqueue_is_recorded(jobs, traces):
    opentelemetry.instrument(jobs, traces.provider)
    with pytest.raises(NotConnectedError):
        await enqueue(jobs.remote("elsewhere"))
    assert (await traces.one("send default")).attributes["error.type"] == "NotConnectedError"


@pytest.mark.parametrize("stored", [None, 7, {"traceparent": 7}, {"traceparent": "nonsense"}])
async def test_a_job_with_no_usable_trace_runs_unlinked(jobs, traces, stored):
    opentelemetry.instrument(jobs, traces.provider)
    jobs.backend.declarations.hooks.around_enqueue[:] = [
        lambda calls: nullcontext({"trace": stored})
    ]

    @jobs.task
    async def answer() -> int:
        return 42

    async with jobs.running():
        assert await (await enqueue(answer)).result() == 42
    assert not (await traces.one("process default")).links


@pytest.mark.parametrize("is_async", [True, False])
async def test_a_step_has_a_span_and_a_suspension_is_no_error(jobs, traces, is_async):
    opentelemetry.instrument(jobs, traces.provider)
    approved = jobs.signal("approved")

    def pay() -> None:
        with traces.span("gateway"):
            pass

    def in_thread():
        step.run_sync("charge", pay)
        step.wait_sync("approval", approved, 1)
        step.run_sync("ship", lambda: 1 / 0)

    async def on_loop():
        await step.run("charge", pay)
        async with asyncio.TaskGroup() as group:
            group.create_task(step.wait("approval", approved, 1))
        await step.run("ship", lambda: 1 / 0)

    task = jobs.task(on_loop if is_async else in_thread)
    async with jobs.running():
        await reaches(job := await enqueue(task), "suspended")
        await approved.send(1)
        await reaches(job, "failed")

    first, second = traces.named("process default")
    charge, wait, ship = [await traces.one(f"step {n}") for n in ("charge", "approval", "ship")]
    assert [each.parent for each in (charge, wait, ship)] == [first.context] * 2 + [second.context]
    assert (await traces.one("gateway")).parent == charge.context
    assert (charge.attributes["aioqueue.step.kind"], charge.status.is_ok) == ("run", True)
    for span in (first, wait):
        assert span.attributes["aioqueue.suspended"] and span.status.is_ok and not span.events
    for span in (second, ship):
        assert span.attributes["error.type"] == "ZeroDivisionError"


async def test_a_span_shows_the_fault_that_fails_a_job_and_not_its_victims(jobs, traces):
    opentelemetry.instrument(jobs, traces.provider)

    @jobs.task(queue="caught")
    async def careless():
        with suppress(Exception):
            await step.sleep("nap", "an hour")

    @jobs.task
    async def branching():
        async with asyncio.TaskGroup() as group:
            group.create_task(step.run("slow", asyncio.sleep, 3600))
            group.create_task(step.run("broken", lambda: 1 / 0))

    async with jobs.running():
        for job in await enqueue_many([careless.prepare(), branching.prepare()]):
            await reaches(job, "failed")
    assert (await traces.one("process caught")).attributes["error.type"] == "StepError"
    assert not (await traces.one("step broken")).status.is_ok
    assert (await traces.one("step slow")).status.is_ok


async def test_a_chunk_is_one_span_that_links_to_each_enqueue(jobs, traces):
    opentelemetry.instrument(jobs, traces.provider, same_trace=True)
    seen = []

    @jobs.chunked(size=3, within=3600)
    async def invert(numbers: list[int]) -> list[float | Exception]:
        seen.append(baggage.get_baggage("tenant"))
        return [1 / number if number else ZeroDivisionError() for number in numbers]

    async with jobs.running():
        token = context.attach(baggage.set_baggage("tenant", "acme"))
        await enqueue(invert, 0)
        context.detach(token)
        await enqueue_many(map(invert.prepare, (1, 2)))
        run = await traces.one("process default")
    sends = [span.context.span_id for span in traces.named("send default")]
    assert sorted(link.context.span_id for link in run.links) == sorted(sends)
    assert (run.parent, seen) == (None, [None])
    assert run.attributes["messaging.batch.message_count"] == 3
    assert run.attributes["aioqueue.failed_count"] == 1
