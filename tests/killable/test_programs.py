"""Children under real servers, commands and scripts."""

import signal
import textwrap

import psutil
import pytest

from aioqueue import enqueue
from tests.killable import app
from tests.killable.conftest import all_end, noted
from tests.support.pages import examples
from tests.support.programs import ROOT
from tests.support.server import free_port
from tests.support.waiting import until


@pytest.fixture
def run(dsn, tmp_path, launch):
    async def run(*arguments, **files):
        for name, source in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        program = launch(*arguments, cwd=tmp_path, env={"AIOQUEUE_DSN": dsn})
        return await program.exit_code(), program.output

    return run


WEB = """
from starlette.applications import Starlette
from tests.killable.app import jobs

app = Starlette(lifespan=jobs.lifespan)
"""


async def test_children_die_with_a_killed_web_server(jobs, dsn, launch, note, tmp_path):
    (tmp_path / "web.py").write_text(WEB)
    arguments = "-m", "uvicorn", "web:app", "--app-dir", tmp_path, "--port", free_port()
    server = launch(*arguments, env={"AIOQUEUE_DSN": dsn})
    async with jobs:
        await enqueue(app.hang, str(note))
    pids = await noted(note)
    family = [each.pid for each in psutil.Process(server.pid).children(recursive=True)]
    assert set(pids) < set(family)
    server.send(signal.SIGKILL)
    await all_end(family)


async def test_a_signal_to_every_process_of_a_service_is_a_graceful_stop(jobs, dsn, launch, note):
    arguments = "-m", "aioqueue", "run", "tests.killable.app:jobs", "--processes", 2
    program = launch(*arguments, env={"AIOQUEUE_DSN": dsn})
    async with jobs:
        job = await enqueue(app.chatter)
        await job.result(timeout=30)
        await until(lambda: '"parsed"' in program.output)
        (line,) = [each for each in program.output.splitlines() if "read 3 pages" in each]
        assert f'"job_id": {job.id}' in line

        job = await enqueue(app.obey, str(note))
        await noted(note)
        family = psutil.Process(program.pid).children(recursive=True)
        for process in [program.process, *family]:
            process.terminate()
        assert await program.exit_code() == 0
        assert await job.result(timeout=30) == "wound up"
    await all_end([each.pid for each in family])


SCRIPT = """
    import asyncio
    import multiprocessing  # which has its own idea of the main module
    from aioqueue import AioQueue, Retry, enqueue

    jobs = AioQueue()

    class Torn(Exception): ...

    @jobs.task(process=True, retry=Retry(on=Torn, attempts=2, wait=0))
    def parse():
        raise Torn("page 3")

    async def main():
        async with jobs.running():
            job = await enqueue(parse)
            async for info in job.watch():
                pass
            print(info.attempts, info.errors[-1].message, info.errors[-1].traceback)
"""


@pytest.mark.parametrize("arguments", [["script.py"], ["-m", "script"]])
async def test_a_task_in_the_main_module(run, arguments):
    guarded = SCRIPT + "\n    if __name__ == '__main__': asyncio.run(main())"
    assert "2 page 3 Traceback" in (await run(*arguments, script=guarded))[1]


async def test_a_script_without_a_guard_is_not_run_again(run, db):
    _, output = await run("script.py", script=SCRIPT + "\n    asyncio.run(main())")
    assert "1 Task script.parse has process=True, but a child process cannot import it" in output
    assert 'Put that under `if __name__ == "__main__":`' in output
    assert await db.fetchval("SELECT count(*) FROM aioqueue.jobs") == 1


async def test_an_app_factory_and_the_module_that_prepares_for_it(run):
    factory = """
        import sys
        from aioqueue import AioQueue

        def create(word):
            jobs = AioQueue()

            @jobs.task(process=True)
            def say():
                print("said", word)

            return jobs, say
    """
    tasks = """
        import builtins, factory
        other, _ = factory.create("the other app's")
        jobs, say = factory.create(builtins.prepared)
    """
    site_up = "import builtins\nbuiltins.prepared = 'hello'\nfrom tasks import jobs, say"
    script = """
        import asyncio
        from aioqueue import enqueue
        from site_up import jobs, say

        async def main():
            async with jobs.running():
                await (await enqueue(say)).result(timeout=30)

        asyncio.run(main())
    """
    code, output = await run(
        "script.py", factory=factory, tasks=tasks, site_up=site_up, script=script
    )
    assert (code, "said hello" in output) == (0, True)


async def test_a_task_that_no_import_declares_is_refused(run):
    script = """
        import asyncio
        from aioqueue import AioQueue

        async def main():
            jobs = AioQueue()

            @jobs.task(process=True)
            def parse(): ...

            async with jobs.running():
                pass

        if __name__ == "__main__":
            asyncio.run(main())
    """
    code, output = await run("script.py", script=script)
    assert code == 1 and "declared while the program runs" in output


async def test_an_app_without_such_a_job_loads_nothing_for_them(run):
    script = """
        import asyncio, sys, psutil
        from aioqueue import AioQueue, enqueue

        jobs = AioQueue()

        @jobs.task
        def plain(): ...

        async def main():
            async with jobs.running():
                await (await enqueue(plain)).result(timeout=30)
                assert not psutil.Process().children()

        asyncio.run(main())
        assert not [name for name in sys.modules if ".children" in name]
    """
    assert (await run("script.py", script=script))[0] == 0


async def test_the_example_in_the_docs(run):
    script = examples(ROOT / "docs/jobs/killable-tasks.md", "python")[0]
    code, output = await run("script.py", script=script)
    assert (code, "True\n" in output, "failed: JobTimeoutError" in output) == (0, True, True)
