import asyncio

import httpx
import pytest
from fastapi import FastAPI
from prometheus_client import CollectorRegistry, generate_latest

from aioqueue import AioQueue, ConfigError, Retry, enqueue, enqueue_many, events, step
from aioqueue.integrations import prometheus
from tests.integrations.samples import total
from tests.support.waiting import reaches, until


@pytest.fixture
def metrics(jobs):
    return prometheus.instrument(jobs, CollectorRegistry())


async def scrape(metrics):
    return (await metrics.render()).decode()


async def test_counts_and_times_for_each_task(jobs, metrics):
    @jobs.task(name="nap", queue="slow")
    async def nap():
        await asyncio.sleep(0.05)

    @jobs.task(name="flop", retry=Retry(2, wait=0))
    def flop():
        raise ValueError

    async def has_settled():
        return total(await scrape(metrics), "aioqueue_jobs_settled_total") == 3

    assert prometheus.instrument(jobs) is metrics
    async with jobs.running():
        await enqueue(nap), await enqueue(flop)
        await until(has_settled)
    text = await scrape(metrics)
    assert total(text, "aioqueue_jobs_enqueued_total", task="nap", queue="slow") == 1
    for task, outcome in [("nap", "finished"), ("flop", "retried"), ("flop", "failed")]:
        assert total(text, "aioqueue_jobs_settled_total", task=task, outcome=outcome) == 1
    assert total(text, "aioqueue_job_wait_seconds_count", task="flop") == 2
    assert total(text, "aioqueue_job_run_seconds_sum", task="nap") >= 0.04


async def test_steps_suspensions_and_chunks(jobs, metrics):
    @jobs.chunked(name="index", size=3, within=3600)
    async def index(numbers: list[int]) -> None: ...

    @jobs.task(name="flow")
    async def flow():
        await step.run("work", asyncio.sleep, 0.05)
        await step.sleep("rest", 3600)

    async with jobs:
        async with jobs.running():
            await reaches(await enqueue(flow), "suspended")
            for job in await enqueue_many(map(index.prepare, range(3))):
                await job.result(30)
        text = await scrape(metrics)
    assert total(text, "aioqueue_queue_jobs", state="suspended") == 1
    assert total(text, "aioqueue_jobs_settled_total", task="flow") == 1
    assert total(text, "aioqueue_jobs_settled_total", outcome="suspended") == 1
    assert total(text, "aioqueue_step_seconds_sum", task="flow", kind="run") >= 0.04
    sizes = [total(text, f"aioqueue_chunk_size_{part}", task="index") for part in ("count", "sum")]
    assert sizes == [1, 3]


def test_every_outcome_has_a_label():
    kinds = {kind for kind in vars(events).values() if isinstance(kind, type)}
    settled = {kind for kind in kinds if issubclass(kind, events.JobSettled)}
    assert prometheus._OUTCOMES.keys() == settled - {events.JobSettled}


async def test_queue_gauges_through_a_route(jobs, metrics):
    @jobs.task(queue="quiet")
    async def rare(): ...

    app = FastAPI()
    app.add_route("/metrics", metrics)
    awkward = 'a "queue" \\'
    async with jobs, httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        await enqueue(rare.using(queue=awkward))
        await enqueue(rare.using(queue=awkward, delay=3600))
        await jobs.admin.pause(awkward)

        async def counted():
            text = (await client.get("http://shop/metrics")).text
            return total(text, "aioqueue_database_up") and text

        text = await until(counted)
    assert total(text, "aioqueue_queue_jobs", queue=awkward, state="ready") == 1
    assert total(text, "aioqueue_queue_jobs", queue=awkward, state="scheduled") == 1
    assert total(text, "aioqueue_queue_oldest_ready_seconds", queue=awkward) > 0
    assert total(text, "aioqueue_queue_paused", queue=awkward) == 1
    assert total(text, "aioqueue_queue_jobs", queue="quiet") == 0
    assert total(await scrape(metrics), "aioqueue_queue_jobs") is None  # disconnected


async def test_many_scrapes_share_few_counts(jobs, metrics, monkeypatch):
    loop, counted_at, stats = asyncio.get_running_loop(), [], jobs.admin.stats
    monkeypatch.setattr(jobs.admin, "stats", lambda: counted_at.append(loop.time()) or stats())
    async with jobs:
        for _ in range(5):
            await asyncio.gather(*(scrape(metrics) for _ in range(10)))
    assert 1 <= len(counted_at) <= 1 + (loop.time() - counted_at[0]) / 5


async def test_a_count_that_hangs_does_not_hold_up_the_scrape(jobs, metrics, db):
    async with jobs, db.transaction():
        await db.execute("LOCK aioqueue.pauses")
        assert total(await scrape(metrics), "aioqueue_database_up") == 0


async def test_a_host_that_collects_on_the_loop_gets_the_count_before(jobs, metrics):
    def depth():
        return total(generate_latest(metrics.registry).decode(), "aioqueue_queue_jobs")

    async with jobs:
        await enqueue(jobs.remote("elsewhere"))
        assert depth() is None
        assert await until(depth) == 1


def test_two_apps_cannot_share_a_registry(metrics):
    with pytest.raises(ConfigError, match="registry="):
        prometheus.instrument(AioQueue(), metrics.registry)
