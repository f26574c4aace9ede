import os
import signal
from datetime import datetime
from itertools import pairwise

import psutil
import pytest

from aioqueue import JobFailedError
from tests.cli.shell import APP, is_gone
from tests.support.waiting import reaches, until

QUICK_TO_STALL = "jobs.backend.configure(prune_after=4, stall_timeout=4)"


async def test_children_share_the_work_and_keep_the_dsn_to_themselves(offline, dsn, submit):
    parent = offline.start("run", APP, "--processes", 2, "--concurrency", 1, "--dsn", dsn)
    await submit("hold", name="a"), await submit("hold", name="b")
    holders = {await offline.holder_of("a"), await offline.holder_of("b")}
    children = psutil.Process(parent.pid).children()
    assert {child.pid for child in children} == holders
    for child in children:
        assert dsn not in " ".join([*child.cmdline(), *child.environ().values()])


async def test_a_killed_child_is_replaced_and_its_jobs_fail(shell, jobs, submit):
    parent = shell.start("run", APP, "--processes", 1)
    job = await submit("spawn", name="helper")
    helper, [child] = await shell.holder_of("helper"), await parent.started()
    os.kill(child, signal.SIGKILL)
    [error] = (await reaches(job, "failed")).errors
    assert error.type == "ProcessExitError"
    assert "signal 9" in error.message
    await until(lambda: is_gone(helper))
    _, successor = await parent.started(2)
    assert [process.pid for process in await jobs.admin.processes()] == [successor]


async def test_a_job_that_exits_with_status_zero_is_still_a_crash(shell, submit):
    job = await submit("crash", status=0)
    assert (await shell("run", APP, "--processes", 1, "--drain")).status == 0
    with pytest.raises(JobFailedError, match=r"ProcessExitError.*status 0"):
        await job.result(timeout=30)


async def test_a_first_job_that_crashes_is_not_a_failed_start(shell, submit):
    await submit("crash", status=1)
    survivor = await submit("pid")
    assert (await shell("run", APP, "--processes", 1, "--concurrency", 1, "--drain")).status == 0
    assert (await survivor.info()).state == "finished"


async def test_a_drain_includes_the_retry_of_a_crashed_job(shell, submit):
    job = await submit("crash_once")
    assert (await shell("run", APP, "--processes", 2, "--drain")).status == 0
    assert (await job.info()).result == 2


@pytest.mark.parametrize("how", ["blocked", "frozen"])
async def test_a_hung_child_is_killed(shell, submit, how):
    parent = shell.start("run", shell.app_with(QUICK_TO_STALL), "--processes", 1)
    await parent.started()
    job = await submit("block" if how == "blocked" else "hold", name="a")
    hung = await shell.holder_of("a")
    if how == "frozen":
        os.kill(hung, signal.SIGSTOP)
    with pytest.raises(JobFailedError, match=r"ProcessExitError.*no progress for 4 seconds"):
        await job.result(timeout=100)
    assert await (await submit("pid")).result(timeout=60) != hung


async def test_a_frozen_child_does_not_keep_the_parent(shell, submit):
    parent = shell.start("run", APP, "--processes", 1)
    job = await submit("hold", name="a")
    os.kill(await shell.holder_of("a"), signal.SIGSTOP)
    parent.send(signal.SIGQUIT)
    await parent.exit_code()
    assert "did not stop in time" in (await job.info()).errors[0].message


async def test_a_child_that_is_told_to_stop_is_replaced(shell):
    parent = shell.start("run", APP, "--processes", 1)
    [child] = await parent.started()
    os.kill(child, signal.SIGTERM)
    await parent.started(2)
    assert not parent.logged("a child process died")


async def test_children_that_keep_dying_are_replaced_ever_more_slowly(shell, submit):
    app = shell.app_with("if Path('broken').exists(): os._exit(1)")
    parent = shell.start("run", app, "--processes", 1)
    # A child logs its start before it tells its parent, but runs a job only afterwards.
    child = await (await submit("pid")).result(timeout=60)
    shell.write("broken", "")
    os.kill(child, signal.SIGKILL)
    await until(lambda: len(parent.logged("a child process died")) >= 5, 100)
    deaths = [datetime.fromisoformat(x["timestamp"]) for x in parent.logged("a child process died")]
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(deaths)]
    assert gaps[3] >= 1
    (shell.directory / "broken").unlink()
    await parent.started(2)


async def test_children_finish_their_jobs_and_exit_when_the_parent_dies(shell, jobs, submit):
    parent = shell.start("run", APP, "--processes", 2)
    job = await submit("hold", name="a")
    children = await parent.started(2)
    await shell.holder_of("a")
    parent.send(signal.SIGKILL)
    await until(lambda: parent.logged("stopping; waiting for jobs"))
    shell.release("a")
    await until(lambda: all(map(is_gone, children)))
    assert (await job.info()).state == "finished"
    assert await jobs.admin.processes() == []


async def test_even_a_blocked_child_exits_when_the_parent_dies(shell, submit):
    app = shell.app_with("jobs.backend.configure(shutdown_timeout=0, database_timeout=3)")
    parent = shell.start("run", app, "--processes", 1)
    await submit("block", name="a")
    child = await shell.holder_of("a")
    parent.send(signal.SIGKILL)
    await until(lambda: is_gone(child), 60)


async def test_a_configuration_error_in_a_child_ends_the_run(shell):
    app = shell.app_with(
        """
        @jobs.resources
        async def resources():
            yield AioQueue(pool_size=0)
        """
    )
    assert "pool_size must be" in (await shell("run", app, "--processes", 2)).refusal()


@pytest.mark.parametrize(
    "error", ["asyncpg.TooManyConnectionsError", "aioqueue.DatabaseUnavailableError"]
)
async def test_a_passing_error_in_a_successor_does_not_end_the_run(shell, submit, error):
    app = shell.app_with(
        f"""
        import aioqueue, asyncpg

        @jobs.resources
        async def resources():
            if Path("crowded").exists():
                Path("crowded").unlink()
                raise {error}("too many clients")
            yield
        """
    )
    parent = shell.start("run", app, "--max-jobs", 1)
    await parent.started()
    shell.write("crowded", "")
    first = await (await submit("pid")).result(timeout=60)
    await parent.says("too many clients")
    await until(lambda: parent.logged("a child process died"))
    assert await (await submit("pid")).result(timeout=60) != first


async def test_children_that_cannot_start_end_the_run(shell):
    app = shell.app_with("@jobs.resources\nasync def resources():\n    yield 1 / 0")
    result = await shell("run", app, "--processes", 2)
    assert result.status == 1
    assert "ZeroDivisionError" in result.err
    assert "while starting" in result.err


async def test_recycling_by_job_count(shell, submit):
    submitted = [await submit("pid") for _ in range(5)]
    assert (await shell("run", APP, "--max-jobs", 2, "--concurrency", 1, "--drain")).status == 0
    a, b, c, d, e = [await job.result(timeout=30) for job in submitted]
    assert a == b != c == d != e


async def test_recycling_by_memory(shell, submit):
    parent = shell.start("run", APP, "--max-memory", "300M")
    small = await (await submit("hoard", megabytes=1)).result(timeout=60)
    assert await (await submit("hoard", megabytes=300)).result(timeout=60) == small
    await until(lambda: is_gone(small))
    assert await (await submit("pid")).result(timeout=60) != small
    assert len(parent.logged("retiring")) == 1


async def test_a_retiring_child_finishes_a_long_job_beside_its_successor(shell, submit):
    app = shell.app_with("jobs.backend.configure(shutdown_timeout=0)")
    parent = shell.start("run", app, "--max-jobs", 1)
    long = await submit("hold", name="a")
    retiring = await shell.holder_of("a")
    await parent.started(2)
    assert await (await submit("pid")).result(timeout=60) != retiring
    shell.release("a")
    assert await long.result(timeout=30) == retiring
    await until(lambda: is_gone(retiring))
