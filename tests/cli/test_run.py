"""What holds for one process holds for a parent with children too."""

import signal

import pytest

from aioqueue import AioQueue, JobFailedError
from tests.cli.shell import APP, is_gone
from tests.support.server import free_port, running_server
from tests.support.waiting import until

both_ways = pytest.mark.parametrize("mode", [[], ["--processes", 2]], ids=["alone", "children"])
PATIENT = "jobs.backend.configure(shutdown_timeout=3600)"


@both_ways
async def test_drain_runs_what_jobs_enqueue_too(shell, jobs, submit, mode):
    await submit("chain", left=20)
    assert (await shell("run", APP, "--drain", *mode)).status == 0
    assert await jobs.admin.count(state="finished") == 21
    assert await jobs.admin.processes() == []


@both_ways
async def test_drain_on_an_embedded_database(offline, mode):
    offline.env["AIOQUEUE_DSN"] = "embedded:data"
    await offline("enqueue", "pid")
    assert (await offline("run", APP, "--drain", *mode)).status == 0
    assert not (offline.directory / "data" / "socket").is_symlink()  # its server has stopped
    assert (await offline("show", 1, "--json")).json()["state"] == "finished"


async def test_queues_concurrency_and_roles(shell, jobs):
    options = ["--queues", "urgent, mail*", "--concurrency", 7, "--roles", "Worker,scheduler"]
    await shell.start("run", APP, *options).started()
    [process] = await jobs.admin.processes()
    assert (process.queues, process.concurrency) == (["urgent", "mail*"], 7)
    assert process.roles == ["worker", "scheduler"]


async def test_the_loop_is_uvloop(shell, submit):
    app = shell.app_with(
        """
        @jobs.task(name="loop")
        async def loop() -> str:
            return type(asyncio.get_running_loop()).__module__
        """
    )
    job = await submit("loop")
    await shell("run", app, "--drain")
    assert await job.result() == "uvloop"


@both_ways
@pytest.mark.parametrize("signals", [[signal.SIGTERM, signal.SIGTERM], [signal.SIGINT]])
async def test_a_graceful_stop_waits_for_jobs(shell, submit, mode, signals):
    job = await submit("hold", name="a")
    worker = shell.start("run", shell.app_with(PATIENT), *mode)
    await shell.holder_of("a")
    for number in signals:
        worker.send(number)
        await worker.says("stopping; waiting for jobs")
    shell.release("a")
    assert await worker.exit_code() == 0
    assert (await job.info()).state == "finished"


@both_ways
async def test_quit_puts_jobs_back_at_once(shell, submit, mode):
    job = await submit("hold", name="a")
    worker = shell.start("run", shell.app_with(PATIENT), *mode)
    await shell.holder_of("a")
    worker.send(signal.SIGQUIT)
    assert await worker.exit_code() == 0
    info = await job.info()
    assert (info.state, info.attempts) == ("ready", 0)


@pytest.mark.parametrize("mode", [[], ["--processes", 2], ["--processes", 1, "--reload"]])
async def test_ctrl_c_counts_once_and_a_second_hurries(shell, submit, mode):
    first, second = await submit("hold", name="a"), await submit("hold", name="b")
    terminal = shell.on_terminal("run", shell.app_with(PATIENT), *mode)
    await shell.holder_of("a"), await shell.holder_of("b")
    terminal.type("\x03")
    await terminal.says("stopping; waiting for jobs")
    shell.release("a")
    assert await first.result(timeout=30)
    assert (await second.info()).state == "claimed"
    terminal.type("\x03")
    assert await terminal.exit_code() == 0
    assert (await second.info()).state == "ready"
    assert "Traceback" not in terminal.output


async def test_jobs_that_never_end_do_not_keep_the_process(shell, jobs, submit):
    app = shell.app_with(
        """
        import atexit
        atexit.register(mark, "exit handler")
        jobs.backend.configure(shutdown_timeout=0)
        """
    )
    worker = shell.start("run", app)
    for task in ("stubborn", "endless_thread", "endless_executor"):
        await submit(task, name=task)
        await shell.holder_of(task)
    worker.send(signal.SIGTERM)
    assert await worker.exit_code() == 0
    assert await shell.holder_of("exit handler") == worker.pid
    assert await jobs.admin.count(state="ready") == 1  # the others ran until the exit
    assert await jobs.admin.count(state="claimed") == 2


async def test_a_blocked_loop_does_not_keep_the_process(shell, submit):
    await submit("block", name="a")
    worker = shell.start("run", APP)
    await shell.holder_of("a")
    worker.send(signal.SIGQUIT)
    assert await worker.exit_code() == 1
    assert " in block\n" in worker.output


async def test_sys_exit_in_a_jobs_own_task_fails_only_that_job(shell, submit):
    worker = shell.start("run", APP)
    with pytest.raises(JobFailedError, match="SystemExit"):
        await (await submit("exit_in_subtask")).result(timeout=60)
    assert await (await submit("pid")).result(timeout=30) == worker.pid


@both_ways
async def test_a_signal_ends_the_wait_for_the_database(offline, mode):
    worker = offline.start("run", APP, "--dsn", f"postgresql://127.0.0.1:{free_port()}/x", *mode)
    await worker.says("waiting for the database")
    worker.send(signal.SIGTERM)
    assert await worker.exit_code() == 0


@both_ways
async def test_a_signal_ends_the_wait_for_resources(shell, mode):
    app = shell.app_with(
        """
        @jobs.resources
        async def resources():
            mark(f"opening {os.getpid()}")
            await asyncio.Event().wait()
            yield
        """
    )
    worker = shell.start("run", app, *mode)
    [opening, *_] = await until(lambda: list(shell.directory.glob("opening *[0-9]")), 60)
    worker.send(signal.SIGINT)
    assert await worker.exit_code() == 0
    assert is_gone(int(opening.read_text()))


@both_ways
async def test_it_starts_once_the_database_does_and_health_follows(offline, mode):
    with running_server(fsync="off") as server:
        await AioQueue(server.dsn()).migrate()
        server.stop()
        worker = offline.start("run", APP, "--dsn", server.dsn(), "--http", 0, *mode)
        assert (await worker.answers("/ready", 503))["problems"] == ["waiting for the database"]
        assert (await worker.get("/live")).status_code == 200
        assert "aioqueue_database_up 0.0" in (await worker.get("/metrics")).text
        server.start()
        await worker.answers("/ready", 200)
        server.stop()
        await worker.answers("/ready", 503)
        assert (await worker.get("/live")).status_code == 200
        worker.send(signal.SIGTERM)
        assert await worker.exit_code() == 0
