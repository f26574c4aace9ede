import asyncio
import runpy
import textwrap
import time

import pytest

from aioqueue import AioQueue, JobFailedError, Retry, Snooze, current_job, enqueue, events
from tests.support.waiting import until


async def test_resources_span_every_job(jobs):
    steps = []

    @jobs.resources
    async def client():
        steps.append("opened")
        yield {"name": "shared"}
        steps.append("closed")

    @jobs.task
    async def use():
        steps.append("started")
        await until(lambda: current_job().stopping)
        steps.append(current_job().state["name"])

    async with jobs.running():
        await enqueue(use)
        await until(lambda: "started" in steps)
    assert steps == ["opened", "started", "shared", "closed"]


@pytest.mark.parametrize("in_thread", [False, True])
async def test_middleware_wraps_each_run_in_order(jobs, in_thread):
    @jobs.around
    async def outer(job, call_next):
        return f"outer {job.attempt}({await call_next()})"

    @jobs.around
    async def inner(job, call_next):
        try:
            return await call_next()
        except ZeroDivisionError:
            return "inner"

    async def on_loop():
        return 1 / 0

    async with jobs.running():
        job = await enqueue(jobs.task((lambda: 1 / 0) if in_thread else on_loop))
        assert await job.result(30) == "outer 1(inner)"


async def test_each_transition_is_announced_after_its_commit(jobs, db):
    seen, states, errors = [], [], iter([Snooze(0), OSError()])
    jobs.on(events.Event)(seen.append)

    @jobs.on(events.JobFinished)
    async def look(event):
        states.append(await db.fetchval("SELECT state FROM aioqueue.job_states"))

    @jobs.task(retry=Retry(wait=0))
    async def wander():
        if error := next(errors, None):
            raise error

    async with jobs.running():
        await enqueue(wander)
        await until(lambda: states)
    kinds = [type(event).__name__ for event in seen if isinstance(event, events.JobSettled)]
    assert kinds == ["JobSnoozed", "JobRetried", "JobFinished"]
    assert [event.attempt for event in seen if isinstance(event, events.JobStarted)] == [1, 1, 2]
    assert sum(isinstance(event, events.JobEnqueued) for event in seen) == 1
    assert states == ["finished"]
    for kind in (events.RoleStarted, events.RoleStopped):
        assert {"worker", "dispatcher", "scheduler"} <= {
            e.role for e in seen if isinstance(e, kind)
        }


async def test_a_failing_or_hanging_listener_is_reported_and_harms_nothing(jobs):
    reports = []
    jobs.on(events.JobEvent)(lambda event: 1 / 0)
    jobs.on(events.InternalError)(reports.append)
    jobs.on(events.InternalError)(lambda event: 1 / 0)

    @jobs.on(events.JobStarted)
    async def fail(event):
        raise KeyError

    @jobs.on(events.JobFinished)
    async def hang(event):
        await asyncio.Event().wait()

    async with jobs.running():
        assert await (await enqueue(jobs.task(lambda: "fine"))).result(30) == "fine"
    assert {type(report.error) for report in reports} == {ZeroDivisionError, KeyError}


async def test_a_thread_does_not_start_once_its_time_has_run_out_in_a_middleware(jobs):
    ran = []

    @jobs.around
    async def waits(job, call_next):
        await until(lambda: job.stopping)
        return await call_next()

    task = jobs.task(lambda: ran.append(1), timeout=0.05)
    async with jobs.running():
        with pytest.raises(JobFailedError, match="JobTimeoutError"):
            await (await enqueue(task)).result(30)
    assert not ran


async def test_a_timeout_during_a_plain_decorator_reaches_the_coroutine(jobs):
    async def endless():
        await asyncio.Event().wait()

    @jobs.task(timeout=0.05)
    def wrapper():
        while not current_job().stopping:
            time.sleep(0.01)
        return endless()

    async with jobs.running():
        with pytest.raises(JobFailedError, match="JobTimeoutError"):
            await (await enqueue(wrapper)).result(30)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda job, call_next: call_next(), "Is an await missing"),
        (lambda job, call_next: call_next(job), "call_next.. takes 0"),
    ],
)
async def test_a_job_that_a_middleware_fails_to_run_does_not_pass_for_done(jobs, mistake, cause):
    @jobs.around
    async def careless(job, call_next):
        return mistake(job, call_next)

    @jobs.task
    async def work(optional: int = 0): ...

    async with jobs.running():
        with pytest.raises(JobFailedError, match=cause):
            await (await enqueue(work)).result(30)


async def test_a_script_that_imports_itself_declares_each_hook_once(jobs, tmp_path):
    script = tmp_path / "main.py"
    script.write_text(
        textwrap.dedent("""
            @jobs.resources
            async def resources():
                yield
            @jobs.around
            async def middleware(job, call_next):
                seen.append("around")
                return await call_next()
            @jobs.on(events.JobStarted)
            @jobs.on(events.JobFinished)
            def listener(event):
                seen.append(type(event).__name__)
        """)
    )
    seen, task = [], jobs.task(lambda: None)
    for name in ("__main__", "main"):
        runpy.run_path(script, {"jobs": jobs, "events": events, "seen": seen}, name)
    async with jobs.running():
        await (await enqueue(task)).result(30)
    assert seen == ["JobStarted", "around", "JobFinished"]


async def test_a_program_that_only_enqueues_waits_for_its_listeners(jobs):
    heard = []

    @jobs.on(events.JobEnqueued)
    async def look_up(event):
        heard.append((await jobs.job(event.job_id).info()).task)

    async with jobs:
        await enqueue(jobs.remote("a"))
    assert heard == ["a"]


async def test_a_stop_lets_middleware_finish_with_a_thread_s_work(dsn):
    jobs, steps = AioQueue(dsn, shutdown_timeout=0), []

    @jobs.around
    async def commits(job, call_next):
        await call_next()
        steps.append("ran")
        await until(lambda: job.execution.interruption)
        steps.append("committed")

    async with jobs:
        job = await enqueue(jobs.task(lambda: None))
        async with jobs.running():
            await until(lambda: steps)
        assert (await job.info()).state == "finished"
    assert steps == ["ran", "committed"]
