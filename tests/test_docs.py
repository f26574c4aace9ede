"""The examples in the docs run, and nothing public is left out. `make docs` checks the links."""

import ast
import inspect
import re
import sys
import types
from contextlib import AsyncExitStack

import pytest

import aioqueue
from aioqueue.testing import sandbox
from tests.support.pages import DOCS, PAGES, examples


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if examples(page, language)]


@pytest.mark.parametrize("page", pages_with("python"))
async def test_python_examples(page, dsn, server, monkeypatch):
    """A page is one program. From its first `await` on, its app is running."""
    monkeypatch.setenv("AIOQUEUE_DSN", dsn)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    async with AsyncExitStack() as running:
        for example in examples(page, "python"):
            code = compile(example, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if not code.co_flags & inspect.CO_COROUTINE:
                exec(code, vars(module))
                continue
            if not module.jobs.health().ready:
                await running.enter_async_context(module.jobs.running())
            await eval(code, vars(module))

    assert module.jobs.backend.declarations.problems() == []
    for name, test in vars(module).items():
        if name.startswith("test_"):
            async with sandbox(module.jobs, server.dsn()) as job_queue:
                await test(job_queue)


async def test_the_whole_script(dsn, tmp_path, launch):
    script = tmp_path / "script.py"
    script.write_text(examples(DOCS / "jobs/enqueueing.md", "python")[0])
    program = launch(script, env={"AIOQUEUE_DSN": dsn})
    assert await program.exit_code() == 0
    assert "Hello, user 7" in program.output


@pytest.mark.parametrize("page", pages_with("sql"))
async def test_sql_examples(page, db):
    for example in examples(page, "sql"):
        assert await db.execute(f"BEGIN; {example}; ROLLBACK")


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text() for page in (DOCS / "reference").iterdir())
    listed = set(re.findall(r"^::: .*\.(\w+)$", text, re.MULTILINE))
    for name in set(aioqueue.__all__) - listed:
        assert getattr(aioqueue, name).__module__.rpartition(".")[2] in listed, name


def test_every_setting_is_described():
    text = (DOCS / "running/configuration.md").read_text()
    for setting in inspect.signature(aioqueue.AioQueue).parameters:
        assert f"| `{setting}` |" in text
