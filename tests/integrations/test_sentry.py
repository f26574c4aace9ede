"""What reaches Sentry, as seen by a transport that sends nothing."""

import asyncio
import json
import logging
import re
import time
from contextvars import ContextVar

import pytest
import sentry_sdk
import structlog
from pydantic import SecretStr
from sentry_sdk.integrations.asyncio import AsyncioIntegration
from sentry_sdk.integrations.logging import LoggingIntegration
from sentry_sdk.transport import Transport

from aioqueue import Retry, Snooze, current_job, enqueue, enqueue_many, events, step
from aioqueue.integrations import sentry
from tests.support.waiting import reaches, until

tenant_id = ContextVar("tenant_id")


@pytest.fixture
async def reports(jobs):
    captured = []

    class Capturing(Transport):
        def capture_envelope(self, envelope):
            if event := envelope.get_event():
                captured.append(event)

    client = sentry_sdk.Client(
        dsn="http://key@sentry.invalid/1",
        transport=Capturing,
        default_integrations=False,
        integrations=[AsyncioIntegration(), LoggingIntegration(event_level=logging.ERROR)],
    )
    sentry_sdk.get_global_scope().set_client(client)
    jobs.configure(context=[tenant_id])
    sentry.instrument(jobs)
    sentry.instrument(jobs)
    yield captured
    sentry_sdk.get_global_scope().set_client(None)
    client.close()


def last_error(report):
    error = report["exception"]["values"][-1]
    frames = error.get("stacktrace", {}).get("frames", [])
    return error["type"], [frame["function"] for frame in frames]


@pytest.mark.parametrize("is_async", [True, False])
async def test_a_final_failure_is_reported_once_with_its_own_scope(jobs, reports, is_async):
    def charge(tenant: str, card: SecretStr):
        sentry_sdk.set_tag(tenant, "yes")
        sentry_sdk.add_breadcrumb(message=tenant)
        structlog.contextvars.bind_contextvars(step="charging")
        raise KeyError(tenant)

    async def awaited(tenant: str, card: SecretStr):
        await asyncio.sleep(0)
        charge(tenant, card)

    @jobs.around
    async def bind(job, call_next):
        structlog.contextvars.bind_contextvars(region="eu")
        return await call_next()

    jobs.configure(secret_keys=["k" * 32])
    task = jobs.task(awaited if is_async else charge, name="pay", retry=Retry(attempts=3, wait=0))
    card = SecretStr("hunter2")
    async with jobs.running():
        enqueued = await enqueue_many(task.prepare(name, card) for name in ("ann", "bob"))
        for job in enqueued:
            await reaches(job, "failed")

    reports.sort(key=lambda report: report["tags"]["job_id"])
    for report, job, tenant in zip(reports, enqueued, ("ann", "bob"), strict=True):
        kind, functions = last_error(report)
        assert (kind, functions[-1], report["transaction"]) == ("KeyError", "charge", "pay")
        tags = {"task": "pay", "queue": "default", "job_id": str(job.id), "attempt": "3"}
        assert report["tags"] == tags | {tenant: "yes"}
        assert report["contexts"]["job"]["region"] == "eu"
        assert [each["message"] for each in report["breadcrumbs"]["values"]] == [tenant]
        assert (
            tenant
            in report["exception"]["values"][-1]["stacktrace"]["frames"][-1]["vars"]["tenant"]
        )
        assert "'hunter2'" not in str(report)
    assert len({report["contexts"]["trace"]["trace_id"] for report in reports}) == 2


@pytest.mark.parametrize(("way", "count"), [("return", 2), ("raise", 1), ("hang", 1)])
async def test_each_error_of_a_chunk_is_reported_once_with_its_job_s_context(
    jobs, reports, way, count
):
    @jobs.chunked(size=3, within=3600, timeout=0.3)
    async def index(numbers: list[int]) -> list[Exception | None]:
        sentry_sdk.set_tag("model", "small")
        await asyncio.sleep(3600 if way == "hang" else 0)
        if way == "raise":
            raise KeyError
        return [KeyError(number) if number else None for number in numbers]

    tenants = {}
    async with jobs.running():
        for number in range(3):
            tenant_id.set(number)
            job = await enqueue(index, number)
            tenants[job.id] = number
        await reaches(job, "failed")
    assert len(reports) == count
    for report in reports:
        assert report["contexts"]["job"]["tenant_id"] == tenants[int(report["tags"]["job_id"])]
        assert report["contexts"]["chunk"] == {"size": 3, "job_ids": list(tenants)}
        assert report["tags"]["model"] == "small"


async def test_other_endings_are_not_reported(jobs, reports):
    errors = [ValueError(), KeyError(), Snooze(0)]

    @jobs.task(retry=Retry(on=KeyError, wait=0), discard_on=ValueError)
    async def stubborn():
        raise errors.pop()

    @jobs.task
    async def endless():
        await asyncio.Event().wait()

    @jobs.task
    async def sleepy():
        await asyncio.gather(step.sleep("short", 0.01), step.sleep("long", 3600))

    async with jobs.running():
        await reaches(await enqueue(sleepy), "suspended")
        await reaches(await enqueue(stubborn), "discarded")
        await reaches(job := await enqueue(endless), "claimed")
        await job.cancel()
        await reaches(job, "cancelled")
    assert reports == []


@pytest.mark.parametrize("is_async", [True, False])
async def test_a_timeout_shows_where_the_job_was(jobs, reports, is_async):
    def stuck_in_thread():
        while not current_job().stopping:
            time.sleep(0.01)

    async def stuck_on_loop():
        await asyncio.Event().wait()

    stuck = stuck_on_loop if is_async else stuck_in_thread
    task = jobs.task(stuck, timeout=0.5)
    async with jobs.running():
        await reaches(await enqueue(task), "failed")
    [report] = reports
    kind, functions = last_error(report)
    assert kind == "JobTimeoutError" and stuck.__name__ in functions
    assert task.name in report["fingerprint"]


async def test_a_job_whose_process_died_is_reported(jobs, dsn, reports, launch):
    jobs.task(lambda: None, name="fatal")
    program = """
import asyncio, contextvars, os, aioqueue
tenant_id = contextvars.ContextVar("tenant_id")
tenant_id.set(7)
jobs = aioqueue.AioQueue(heartbeat_interval=0.2, context=[tenant_id])
task = jobs.task(lambda: os._exit(1), name="fatal")
async def main():
    async with jobs.running():
        await (await aioqueue.enqueue(task)).result()
asyncio.run(main())
"""
    assert await launch("-c", program, env={"AIOQUEUE_DSN": dsn}).exit_code() == 1
    jobs.configure(heartbeat_interval=0.2)
    async with jobs.running():
        [report] = await until(lambda: reports)
    assert (last_error(report)[0], report["tags"]["task"]) == ("ProcessPrunedError", "fatal")
    assert report["contexts"]["job"]["tenant_id"] == 7


async def test_log_lines_make_no_second_event(jobs, reports):
    @jobs.on(events.JobFailed)
    def broken(event):
        raise OSError

    @jobs.task
    async def failing():
        logging.getLogger("shop").error("job failed, in my own words")
        raise KeyError

    configuration = structlog.get_config()
    structlog.configure(logger_factory=structlog.stdlib.LoggerFactory())
    try:
        async with jobs.running():
            await reaches(await enqueue(failing), "failed")
    finally:
        structlog.configure(**configuration)
    own, *errors = reports
    assert (own["logger"], own["tags"]["task"]) == ("shop", failing.name)
    assert [last_error(report)[0] for report in errors] == ["KeyError", "OSError"]
    assert errors[1]["tags"] == {"source": "listener"}


WITH_DEFAULTS = r"""
import asyncio, json, re, asyncpg, sentry_sdk
from aioqueue import AioQueue, enqueue, events, step
from aioqueue.integrations import sentry

class Printing(sentry_sdk.transport.Transport):
    def capture_envelope(self, envelope):
        for item in envelope.items:
            print("SENT", json.dumps([item.type, item.payload.json]))

sentry_sdk.init(
    dsn="http://key@sentry.invalid/1", transport=Printing, traces_sample_rate=1,
    ignore_spans=[re.compile(r"(?s).*aioqueue\..*")],
)
jobs = AioQueue()
sentry.instrument(jobs)
jobs.on(events.JobFailed)(lambda event: 1 / 0)

@jobs.task(name="flow")
async def flow():
    await step.sleep("nap", 0.2)
    connection = await asyncpg.connect(jobs.dsn)
    await connection.fetch("SELECT 42")
    await connection.close()
    raise KeyError

async def main():
    async with jobs.running():
        await asyncio.gather((await enqueue(flow)).result(), return_exceptions=True)
asyncio.run(main())
"""


async def test_with_the_default_integrations_which_trace_every_query(dsn, launch):
    program = launch("-c", WITH_DEFAULTS, env={"AIOQUEUE_DSN": dsn})
    assert await program.exit_code() == 0
    sent = [json.loads(line) for line in re.findall("^SENT (.*)", program.output, re.MULTILINE)]
    failure, internal = [body for kind, body in sent if kind == "event"]
    spans = [span for kind, body in sent if kind == "span" for span in body["items"]]
    suspended, failed = [span for span in spans if span["name"] == "flow"]
    [query] = [span for span in spans if span["name"] == "SELECT 42"]

    assert (failure["transaction"], internal["transaction"]) == ("flow", "aioqueue")
    assert (suspended["status"], failed["status"]) == ("ok", "error")
    assert query["parent_span_id"] == failed["span_id"]
    assert failure["contexts"]["trace"]["trace_id"] == failed["trace_id"]
    assert not [span for span in spans if "aioqueue." in span["name"]]
    for report in (failure, internal):
        assert "aioqueue." not in str(report["breadcrumbs"])
