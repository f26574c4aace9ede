"""Context variables that travel with jobs."""

import enum
from contextvars import ContextVar
from uuid import uuid4

import pytest
import structlog
from pydantic import SecretStr

from aioqueue import (
    AioQueue,
    ConfigError,
    EnqueueError,
    enqueue,
    enqueue_batch,
    enqueue_many,
    events,
    step,
)
from tests.support.waiting import until

tenant, request_id = ContextVar("tenant"), ContextVar("request_id")


class Plan(enum.Enum):
    PRO = "pro"


@pytest.fixture
def jobs(dsn):
    return AioQueue(dsn, context=[tenant, request_id], secret_keys=["k" * 32])


async def test_it_reaches_all_that_a_request_sets_off(jobs):
    seen = {}

    @jobs.task
    def note(what: str = "handler") -> None:
        seen[what] = tenant.get(), structlog.contextvars.get_contextvars()["tenant"]

    callback = note.prepare("callback")

    @jobs.task(on_failure=note)
    async def work() -> None:
        await step.call("child", note.prepare("child"))
        await enqueue(note, "enqueued")
        raise ValueError

    @jobs.on(events.JobFailed)
    async def listener(event):
        note("listener")

    async with jobs.running():
        token = tenant.set(value := uuid4())
        with structlog.testing.capture_logs() as lines:
            batch = await enqueue_batch([work.prepare()], on_finish=callback)
            tenant.reset(token)
            await until(lambda: len(seen) == 5)
        assert (await batch.jobs[0].info()).context == {"tenant": str(value)}
    assert set(seen.values()) == {(value, str(value))}
    assert [line["tenant"] for line in lines if line["event"] == "job failed"] == [str(value)]


async def test_each_call_keeps_its_own_values_with_their_types(jobs, db):
    values = [
        "a",
        7,
        2**70,
        1e16,
        None,
        Plan.PRO,
        ("a", uuid4()),
        {"b": 1, "a": 2},
        SecretStr("hush"),
    ]
    seen = {}

    @jobs.task
    async def work(place: int) -> None:
        seen[place] = repr(tenant.get()), request_id.get("unset")

    calls = []
    for place, value in enumerate(values):
        tenant.set(value)
        calls.append(work.prepare(place))
    async with jobs.running():
        await enqueue_many(calls)
        await until(lambda: len(seen) == len(values))
    assert seen == {place: (repr(value), "unset") for place, value in enumerate(values)}
    assert not await db.fetchval("SELECT count(*) FROM aioqueue.jobs WHERE metadata::text ~ 'hush'")


@pytest.mark.parametrize("values", [[1000, 1000, 1000], [1, True, 1.0], [1000, 1001, 1000]])
async def test_calls_share_their_context_only_if_it_is_the_same(jobs, values):
    task, calls = jobs.task(lambda: None), []
    for value in values:
        tenant.set(value)
        calls.append(task.prepare())
    async with jobs:
        stored = [(await job.info()).context["tenant"] for job in await enqueue_many(calls)]
    assert repr(stored) == repr(values)


async def test_it_is_no_part_of_a_unique_key(jobs):
    @jobs.task(unique=True)
    async def work() -> None: ...

    async with jobs:
        await enqueue(work)
        request_id.set("another")
        assert (await enqueue(work)).duplicate


@pytest.mark.parametrize("value", [object(), "a\0b", "x" * 5000, [uuid4()]], ids=type)
async def test_a_value_that_cannot_travel_is_refused(jobs, value):
    tenant.set(value)
    with pytest.raises(EnqueueError, match="The context variable 'tenant'"):
        jobs.remote("work").prepare()


@pytest.mark.parametrize("context", [["tenant"], [tenant, tenant], [ContextVar("task")]])
def test_bad_variables_are_refused(context):
    with pytest.raises(ConfigError, match="context"):
        AioQueue(context=context)
