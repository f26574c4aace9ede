"""What works in a child as it does in a thread."""

import logging
import os
from contextvars import ContextVar
from decimal import Decimal

import pytest
import structlog
from pydantic import SecretStr

from aioqueue import JobFailedError, ResultError, enqueue, enqueue_batch, events
from aioqueue.testing import sandbox
from tests.killable import app
from tests.killable.conftest import is_alive
from tests.support.waiting import reaches, until


async def test_arguments_results_and_progress(jobs, db):
    jobs.configure(secret_keys=["k" * 32])
    seen = []

    @jobs.around
    async def watch(job, call_next):
        seen.append(await call_next())
        seen.append((await jobs.job(job.id).info()).progress)
        return seen[-2]

    async with jobs.running():
        job = await enqueue(app.describe, Decimal("1.10"), SecretStr("hush"))
        expected = Decimal("2.20"), SecretStr("HUSH"), f"{job.id} 1 1.10 False None"
        assert await job.result(timeout=30) == expected == seen[0]
        assert seen[1].note == "half"
        assert "HUSH" not in str((await job.info()).result)
        with pytest.raises(ResultError, match="return_a_lock"):
            await (await enqueue(app.return_a_lock)).result(timeout=30)
        pids = {await (await enqueue(app.pid)).result(timeout=30) for _ in range(3)}
        renamed = jobs.job(await db.fetchval("SELECT aioqueue.enqueue('old_pid', '{}')"))
        pids.add(await renamed.result(timeout=30))
    assert len(pids) == 1 and os.getpid() not in pids
    assert not is_alive(*pids)


async def test_errors_keep_their_types_and_frames(jobs):
    failures = []
    jobs.on(events.JobFailed)(lambda event: failures.append(event.error))
    async with jobs.running():
        info = await reaches(await enqueue(app.fail, "custom"), "failed")
        assert [(each.type, each.message) for each in info.errors] == [
            ("ParseError", "page 3: torn")
        ] * 2
        for text in ('int("x")', "direct cause", 'raise ParseError(3, reason="torn") from error'):
            assert text in info.errors[0].traceback
        await until(lambda: failures)
        assert (type(failures[0]), failures[0].page) == (app.ParseError, 3)

        info = await reaches(await enqueue(app.fail, "group"), "discarded")
        assert "fail.<locals>.Local: 'gone'" in info.errors[0].traceback
        snoozed = await enqueue(app.fail, "snooze")
        assert (await reaches(snoozed, "scheduled")).errors == []
        info = await reaches(await enqueue(app.fail, "exit"), "failed")
        assert (info.errors[0].type, info.errors[0].message) == ("SystemExit", "3")


async def test_logs_pass_through_the_workers_configuration(jobs, caplog):
    caplog.set_level(logging.INFO, "parser")
    with structlog.testing.capture_logs([structlog.contextvars.merge_contextvars]) as lines:
        async with jobs.running():
            job = await enqueue(app.chatter)
            await job.result(timeout=30)
    read, stumbled = [each for each in caplog.records if each.name == "parser"]
    assert (read.getMessage(), read.funcName) == ("read 3 pages", "chatter")
    assert "_thread.lock" in read.lock
    assert stumbled.exc_info[0] is app.ParseError
    assert [each for each in lines if each["event"] == "parsed"] == [
        {"event": "parsed", "log_level": "info", "pages": [1, 2], "part": "parser", "page": 7}
        | {"job_id": job.id, "task": app.chatter.name, "queue": "default", "attempt": 1}
    ]


async def test_enqueueing_in_a_sandbox(jobs, server):
    enqueued = []
    jobs.on(events.JobEnqueued)(lambda event: enqueued.append(event.job_id))
    async with sandbox(jobs, server.dsn()) as job_queue:
        batch = await enqueue_batch([app.spawn.prepare()])
        await job_queue.run()
        delayed, member = await batch.jobs[0].result()
        assert (await job_queue.assert_enqueued(app.follow_up, 1)).id == delayed
        assert await jobs.job(member).result() == 3
        assert (await batch.info()).succeeded == 2
        assert enqueued == [batch.jobs[0].id, delayed, member]


async def test_dependencies_are_made_in_the_child(jobs, db, caplog, monkeypatch):
    async def locate():
        return await (await enqueue(app.locate)).result(timeout=30)

    async with jobs.running():
        monkeypatch.setitem(jobs.dependency_overrides, dict, lambda: "unrelated")
        assert await locate() == await db.fetchval("SELECT current_database()")
        monkeypatch.setitem(jobs.dependency_overrides, app.get_database, app.other_database)
        assert await locate() == "other"
        monkeypatch.setitem(jobs.dependency_overrides, app.get_database, lambda: "other")
        with pytest.raises(JobFailedError, match="top level of a module"):
            await locate()
        assert "pool closed" not in caplog.text
    assert "pool closed" in caplog.text


async def test_a_handler_has_the_cause_the_context_and_the_hooks_that_came_after_the_import(jobs):
    jobs.before_enqueue(app.double)
    async with jobs.running():
        with app.tenant.set(Decimal(7)):
            await enqueue(app.break_down, "torn")
        (handler,) = await until(lambda: jobs.admin.list(task=app.hand_on.name))
        tenant, cause, follower = await jobs.job(handler.id).result(timeout=30)
        assert (tenant, cause) == ("Decimal('7')", "torn ProcessExitError")
        assert await jobs.job(follower).result(timeout=30) == "2 of Decimal('7')"
        await reaches(await enqueue(app.break_down, "torn"), "blocked")


async def test_what_a_child_cannot_find_is_not_passed_over(jobs):
    jobs.before_enqueue(lambda call: None)
    async with jobs.running():
        with pytest.raises(JobFailedError, match=r"cannot find the before_enqueue hook .*<lambda>"):
            await (await enqueue(app.spawn)).result(timeout=30)
    jobs.configure(context=[ContextVar("local")])
    async with jobs.running():
        with pytest.raises(JobFailedError, match="cannot find the context variable 'local'"):
            await (await enqueue(app.pid)).result(timeout=30)


async def test_steps_outlast_a_crash_and_a_suspension_frees_the_child(jobs, tmp_path):
    jobs.configure(secret_keys=["k" * 32])
    async with jobs.running():
        with app.tenant.set("acme"):
            job = await enqueue(app.workflow, str(tmp_path / "lines"))
        async for info in job.watch():
            if info.state == "suspended" and "approval" in [each.name for each in info.steps]:
                break
        await app.approved.send(job.id, SecretStr("yes"))
        price, word, child, whose = await job.result(timeout=30)
        assert (price, word, whose) == ("1.10", "YES", "1 of 'acme'")
        lines = (tmp_path / "lines").read_text().split()
        assert [each for each in lines if each != str(child)] == ["priced", "written"]

        info = await reaches(await enqueue(app.repeat_a_step), "failed")
        assert [each.type for each in info.errors] == ["StepError"]
