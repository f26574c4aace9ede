import signal

from tests.cli.shell import is_gone
from tests.support.waiting import until


def answering(value):
    return f"@jobs.task(name='answer')\nasync def answer(): return {value!r}"


async def test_new_code_runs_after_an_edit_and_after_mistakes(shell, submit):
    reloader = shell.start("run", shell.app_with(answering("one")), "--reload")
    assert await (await submit("answer")).result(timeout=60) == "one"

    shell.app_with("def broken(:")
    await reloader.says("SyntaxError", 60)
    shell.app_with("AioQueue(pool_size=0)")
    await reloader.says("Error: custom.py:2: pool_size must be", 60)
    shell.app_with(answering("another"))
    assert await (await submit("answer")).result(timeout=60) == "another"

    reloader.send(signal.SIGTERM)
    assert await reloader.exit_code() == 0
    assert all(map(is_gone, await reloader.started(2)))


async def test_the_names_of_the_directories_above_do_not_matter(shell):
    shell.directory /= "node_modules"
    shell.directory.mkdir()
    reloader = shell.start("run", shell.app_with(""), "--reload")
    await reloader.started()
    shell.app_with("# edited")
    assert len(await reloader.started(2)) == 2


async def test_it_can_start_and_stop_with_a_broken_app(shell):
    reloader = shell.start("run", shell.app_with("def broken(:"), "--reload")
    await reloader.says("waiting for a change", 60)
    reloader.send(signal.SIGINT)
    assert await reloader.exit_code() == 0


async def test_with_children_http_and_an_embedded_database(offline):
    offline.env["AIOQUEUE_DSN"] = "embedded:data"
    app = offline.app_with("")
    reloader = offline.start("run", app, "--reload", "--processes", 1, "--http", 0)
    [old] = await reloader.started()
    offline.app_with("# edited")
    _, new = await reloader.started(2)
    assert is_gone(old)
    reloader.send(signal.SIGKILL)
    await until(lambda: is_gone(new) and not (offline.directory / "data" / "socket").is_symlink())
