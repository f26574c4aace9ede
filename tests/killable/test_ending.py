"""However a job is interrupted, its child ends, and so does what it started."""

import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from aioqueue import JobFailedError, Worker, enqueue, enqueue_many, events
from tests.killable import app
from tests.killable.conftest import all_end, is_alive, noted
from tests.support.waiting import reaches, until


@pytest.fixture(autouse=True)
def short_wind_up(monkeypatch):
    monkeypatch.setattr("aioqueue._runtime.children.child._TIME_TO_WIND_UP", 0.5)


async def test_a_timeout_kills_a_job_that_holds_the_gil(jobs, note):
    async with jobs.running():
        job = await enqueue(app.hang_past_timeout, str(note))
        waiter = await enqueue(app.quick)  # for longer than its own timeout
        child, program = await noted(note)
        (error,) = (await reaches(job, "failed")).errors
        assert not is_alive(child)
        await all_end([program])
        assert await waiter.result(timeout=30) != child
    assert error.type == "JobTimeoutError"
    assert "in hold_the_gil" in error.traceback


async def test_a_cancelled_job_keeps_its_slot_until_it_is_dead(jobs, note):
    async with jobs.running():
        job = await enqueue(app.hang, str(note))
        child, _ = pids = await noted(note)
        was_alive = []
        jobs.on(events.JobSettled)(lambda _: was_alive.append(is_alive(child)))
        await job.cancel()
        await reaches(job, "cancelled")
        await all_end(pids)
    assert was_alive == [False]


async def test_a_job_is_told_first_and_a_waiting_one_is_only_taken_out_of_line(jobs, note):
    async with jobs.running():
        job = await enqueue(app.obey, str(note))
        pids = await noted(note)
        waiter = await enqueue(app.pid)
        await reaches(waiter, "claimed")
        await waiter.cancel()
        await reaches(waiter, "cancelled")
        assert all(map(is_alive, pids))
        await job.cancel()
        await reaches(job, "cancelled")
        assert Path(f"{note}.told").exists()
        await all_end(pids)


async def test_a_job_expires_while_it_waits_for_a_child(jobs, note, db):
    async with jobs.running():
        await enqueue(app.wait_for, str(note))
        waiter = await enqueue(app.pid.using(expires=1))
        await until(lambda: db.fetchval("SELECT count(*) = 0 FROM aioqueue.pending_endings"))
        note.touch()
        await reaches(waiter, "discarded")


async def test_a_stop_tells_waits_kills_and_puts_back(jobs, note, tmp_path):
    jobs.configure(task_processes=2, shutdown_timeout=0.5)
    async with jobs:
        async with jobs.running():
            hung = await enqueue(app.hang, str(note))
            obedient = await enqueue(app.obey, str(tmp_path / "other"))
            pids = await noted(note) + await noted(tmp_path / "other")
            waiter = await enqueue(app.pid)
            await reaches(waiter, "claimed")
        await all_end(pids)
        assert await obedient.result(timeout=30) == "wound up"
        for info in await hung.info(), await waiter.info():
            assert (info.state, info.attempts, info.errors) == ("ready", 0, [])


async def test_being_pruned_kills_the_child(jobs, note, db):
    jobs.configure(heartbeat_interval=0.2, shutdown_timeout=0)
    async with jobs.running():
        await enqueue(app.hang, str(note))
        pids = await noted(note)
        await db.execute("DELETE FROM aioqueue.processes")
        await all_end(pids)


async def test_a_hurried_stop_does_not_wait_for_a_job_to_wind_up(jobs, note, monkeypatch):
    monkeypatch.setattr("aioqueue._runtime.children.child._TIME_TO_WIND_UP", 600)
    async with jobs:
        async with jobs.lifecycle.supervised(["worker", "dispatcher"]) as supervisor:
            job = await enqueue(app.hang, str(note))
            child, _ = await noted(note)
            supervisor.hurry()
        assert not is_alive(child) and not supervisor.has_stragglers
        assert (await job.info()).state == "ready"


async def test_a_middleware_that_gives_up_ends_the_child_and_can_try_again(jobs, note):
    @jobs.around
    async def impatient(job, call_next):
        first = asyncio.ensure_future(call_next())
        pids = await noted(note)
        first.cancel()
        await asyncio.wait([first])
        assert not is_alive(pids[0])
        note.with_name("go").touch()
        return await call_next()

    async with jobs:
        job = await enqueue(app.wait_for, str(note.with_name("go")))
        note = note.with_name(f"go.{job.id}")
        async with jobs.running():
            assert await job.result(timeout=30) != os.getpid()


async def test_a_segfault_fails_only_its_job(jobs, tmp_path, db, caplog):
    jobs.configure(task_processes=2)
    async with jobs.running():
        bystander = await enqueue(app.wait_for, str(tmp_path / "go"))
        (child,) = await noted(tmp_path / f"go.{bystander.id}")
        info = await reaches(await enqueue(app.segfault), "failed")
        (tmp_path / "go").touch()
        assert await bystander.result(timeout=30) == child
    assert [each.type for each in info.errors] == ["ProcessExitError"] * 2
    assert "Segmentation fault" in info.errors[0].message
    assert "ctypes.string_at(0)" in info.errors[0].traceback
    assert caplog.text.count("last words") == 2
    assert not await db.fetchval("SELECT crashes FROM aioqueue.jobs WHERE id = $1", info.id)


async def test_workers_share_the_children_and_one_that_dies_idle_is_replaced(jobs):
    jobs.configure(workers=[Worker("default"), Worker("other")])
    async with jobs.running():
        calls = [app.pid.using(queue=queue).prepare() for queue in ("default", "other") * 3]
        (child,) = {await job.result(timeout=30) for job in await enqueue_many(calls)}
        os.kill(child, signal.SIGKILL)
        await until(lambda: not Path(f"/proc/{child}").exists())
        assert await (await enqueue(app.pid)).result(timeout=30) != child


async def test_a_child_that_cannot_be_started_fails_its_job(jobs, monkeypatch):
    async with jobs.running():
        with monkeypatch.context() as patch, pytest.raises(JobFailedError, match="missing"):
            patch.setattr("sys.executable", "/missing")
            await (await enqueue(app.pid)).result(timeout=30)
        assert await (await enqueue(app.pid)).result(timeout=30)


async def test_a_job_that_ignores_its_suspension_is_killed_and_suspended(jobs):
    async with jobs.running():
        child = await (await enqueue(app.pid)).result(timeout=30)
        info = await reaches(await enqueue(app.ignore_suspension), "suspended")
        assert not is_alive(child) and not info.errors


async def test_a_child_imports_nothing_from_a_directory_that_its_worker_does_not(
    jobs, tmp_path, monkeypatch
):
    (tmp_path / "orjson.py").write_text("raise ImportError")
    monkeypatch.setattr("sys.path", [str(Path(each).resolve()) for each in sys.path])
    monkeypatch.chdir(tmp_path)
    async with jobs.running():
        assert await (await enqueue(app.pid)).result(timeout=30)
