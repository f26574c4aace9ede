"""However it is installed, the package migrates and runs a job."""

import shutil
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

PROGRAM = """
import asyncio, pathlib, site, sys
site.addsitedir(sys.argv[1])
sys.path.sort(key=lambda entry: not entry.startswith(sys.argv[2]))

import aioqueue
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


GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]


def run(*command, cwd):
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


def repository(directory):
    for name in ("aioqueue", "sql"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, directory / name, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "CHANGELOG.md", ".gitignore"):
        shutil.copy(ROOT / name, directory)
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        run(*GIT, *step, cwd=directory)
    return directory


def requirement(way, source):
    """What to pass to `pip install`."""
    if way in ("wheel", "sdist"):
        run(sys.executable, "-m", "hatchling", "build", "--target", way, cwd=source)
        return list((source / "dist").iterdir())
    if way == "zip archive":
        run(*GIT, "archive", "--prefix=aioqueue-main/", "--output=main.zip", "HEAD", cwd=source)
        return [source / "main.zip"]
    if way == "clone without symlinks":
        run(*GIT, "clone", "-q", "--config=core.symlinks=false", ".", "clone", cwd=source)
        return [source / "clone"]
    return ["--editable", source] if way == "editable" else [f"git+{source.as_uri()}"]


@pytest.mark.parametrize(
    "way", ["wheel", "sdist", "git URL", "zip archive", "clone without symlinks", "editable"]
)
async def test_an_installed_copy_works(way, blank_dsn, tmp_path, launch):
    source, target = repository(tmp_path / "source"), tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "--quiet", "install", "--target", target]
    offline = ["--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-compile"]
    run(*pip, *offline, *requirement(way, source), cwd=tmp_path)
    if way != "editable":
        shutil.rmtree(source)

    program = launch("-c", PROGRAM, target, tmp_path, cwd=tmp_path, env={"AIOQUEUE_DSN": blank_dsn})
    assert await program.exit_code() == 0
    assert "sum 3" in program.output
    assert str((source if way == "editable" else target) / "aioqueue/py.typed") in program.output
