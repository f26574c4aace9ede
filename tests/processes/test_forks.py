"""Jobs that hand work to other processes."""

import os
import signal
import textwrap

import pytest

from aioqueue import JobFailedError
from tests.cli.shell import APP, is_gone
from tests.cli.test_run import both_ways
from tests.support.waiting import until

FORKING = """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    jobs.backend.configure(prune_after=2, shutdown_timeout=3600)
    forking = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(1, forking)

    def linger(name):
        mark(name)
        while not Path(f"{name}.go").exists():
            time.sleep(0.01)
        return os.getpid()

    @jobs.task(name="delegate")
    async def delegate(name: str) -> int:
        return await asyncio.get_running_loop().run_in_executor(pool, linger, name)

    @jobs.task(name="terminate")
    def terminate() -> int:
        process = forking.Process(target=linger, args=["a"])
        process.start()
        while not Path("a").exists():
            time.sleep(0.01)
        process.terminate()
        process.join(20)
        return process.exitcode
"""
SESSIONS_WITH_A_LOCK = """
    SELECT count(*) FROM pg_locks JOIN pg_database ON database = oid
    WHERE locktype = 'advisory' AND datname = current_database()
"""


@both_ways
async def test_a_pool_of_processes_ends_with_the_worker(shell, submit, mode):
    shell.release("a")
    job = await submit("delegate", name="a")
    result = await shell("run", shell.app_with(FORKING), "--drain", *mode)
    assert result.status == 0
    assert "most recent call first" not in result.err
    assert is_gone(await job.result())


async def test_a_pool_that_is_left_open_does_not_hold_up_the_exit(shell):
    app = shell.app_with(
        "import multiprocessing; pool = multiprocessing.get_context('fork').Pool(2)"
    )
    assert (await shell("run", app, "--drain")).status == 0


@both_ways
async def test_the_program_of_a_job_that_is_put_back_ends_too(shell, submit, mode):
    job = await submit("spawn", name="a")
    worker = shell.start("run", APP, *mode)
    program = await shell.holder_of("a")
    worker.send(signal.SIGQUIT)
    assert await worker.exit_code() == 0
    # Its thread ran until the exit, so only a parent can put it back at once.
    assert (await job.info()).state == ("ready" if mode else "claimed")
    await until(lambda: is_gone(program))


async def test_a_program_that_it_did_not_start_is_spared(shell, submit, launch):
    script = f"""
        import os, subprocess, sys
        print(subprocess.Popen(["sleep", "100"]).pid, file=open("sidecar", "w"), flush=True)
        os.execv(sys.executable, [sys.executable, "-m", "aioqueue", "run", {APP!r}])
    """
    await submit("hold", name="a")
    worker = launch("-c", textwrap.dedent(script), env=shell.env, cwd=shell.directory)
    await shell.holder_of("a")
    sidecar = await shell.holder_of("sidecar")
    worker.send(signal.SIGQUIT)
    assert await worker.exit_code() == 0
    assert not is_gone(sidecar)
    os.kill(sidecar, signal.SIGKILL)


async def test_a_job_can_terminate_its_fork(shell, submit):
    job = await submit("terminate")
    await shell("run", shell.app_with(FORKING), "--drain")
    assert await job.result() == -signal.SIGTERM


async def test_ctrl_c_lets_a_fork_finish(shell, submit):
    job = await submit("delegate", name="a")
    worker = shell.on_terminal("run", shell.app_with(FORKING))
    fork = await shell.holder_of("a")
    worker.type("\x03")
    await worker.says("stopping; waiting for jobs")
    shell.release("a")
    assert await worker.exit_code() == 0
    assert await job.result() == fork


async def test_a_fork_does_not_keep_a_killed_worker_looking_alive(shell, submit, db):
    app = shell.app_with(FORKING)
    victim = shell.start("run", app)
    await until(lambda: db.fetchval(SESSIONS_WITH_A_LOCK), 60)
    job = await submit("delegate", name="a")
    fork = await shell.holder_of("a")
    try:
        victim.send(signal.SIGKILL)
        shell.start("run", app, "--roles", "dispatcher")
        with pytest.raises(JobFailedError, match="ProcessPrunedError"):
            await job.result(60)
        assert not is_gone(fork)
    finally:
        os.kill(fork, signal.SIGKILL)
