"""Installed outside the checkout, the package migrates and runs a job."""

import shutil
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

PROGRAM = """
import asyncio, pathlib, aioqueue
jobs = aioqueue.AioQueue()

@jobs.task
async def add(a: int, b: int) -> int:
    return a + b

async def main():
    await jobs.migrate()
    async with jobs.running():
        print("sum", await (await aioqueue.enqueue(add, 1, 2)).result(30))

asyncio.run(main())
print(*pathlib.Path(aioqueue.__file__).parent.glob("py.typed"))
"""


def run(*command, cwd):
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_installed_copy_works(source, blank_dsn, tmp_path, launch):
    copy, target = tmp_path / "copy", tmp_path / "site"
    for directory in ("aioqueue", "sql"):
        shutil.copytree(ROOT / directory, copy / directory, symlinks=True)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-build-isolation", "--no-cache-dir"]
    if source == "wheel":
        run(*pip, "wheel", *offline, copy, cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
            run(*git, *step, cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    run(*pip, "install", *offline, "--target", target, requirement, cwd=tmp_path)
    shutil.rmtree(copy)

    program = launch("-c", PROGRAM, cwd=target, env={"AIOQUEUE_DSN": blank_dsn})
    assert await program.exit_code() == 0
    assert "sum 3" in program.output
    assert str(target / "aioqueue/py.typed") in program.output
