"""The tutorial, and the recipes of files and commands, work when they are followed."""

import asyncio
import configparser
import doctest
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.pages import DOCS, examples, save_files
from tests.support.programs import ROOT
from tests.support.server import free_port
from tests.support.waiting import until


class Terminal:
    """A shell in the reader's directory. Free ports take the place of the docs' own."""

    def __init__(self, directory, launch, env):
        self._directory, self._launch = directory, launch
        self._ports = {"8000": free_port(), "8080": free_port()}
        self._env = env | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "PYTHONUNBUFFERED": "1",
            "PYTEST_ADDOPTS": "",
            "UVICORN_PORT": str(self._ports["8000"]),
        }

    async def run(self, command):
        done = await asyncio.to_thread(
            subprocess.run,
            self._with_ports(command).replace("curl", "curl --silent --noproxy '*'"),
            shell=True,
            cwd=self._directory,
            env=os.environ | self._env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    async def start(self, command):
        module, *arguments = shlex.split(self._with_ports(command).split("python -m ")[-1])
        program = self._launch("-m", module, *arguments, cwd=self._directory, env=self._env)
        await program.says("startup complete" if module == "uvicorn" else "process started")
        return program

    async def follow(self, page):
        """Types in the page's commands. One that shows no output is a server, and is returned."""
        servers = []
        for entry in re.split(r"^\$ ", "".join(examples(page, "console")), flags=re.MULTILINE)[1:]:
            command, _, shown = entry.strip().partition("\n")
            if not shown:
                servers.append(await self.start(command))
            elif command.startswith("curl localhost"):  # a reader would look again
                await until(lambda command=command, shown=shown: self._prints(command, shown))
            else:
                assert matches(shown, output := await self.run(command)), output
        return servers

    async def _prints(self, command, shown):
        return matches(shown, await self.run(command))

    def _with_ports(self, command):
        return re.sub(r"80[08]0", lambda port: str(self._ports[port[0]]), command)


def matches(shown, output):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, output, flags)


async def test_the_readme(blank_dsn, tmp_path, launch):
    save_files(ROOT / "README.md", tmp_path)
    terminal = Terminal(tmp_path, launch, {"AIOQUEUE_DSN": blank_dsn})
    commands = re.sub(r" +#.*", "", examples(ROOT / "README.md", "sh")[0]).splitlines()
    migrate, serve, sign_up = commands[2:]  # after the installation and the DSN
    await terminal.run(migrate)
    web = await terminal.start(serve)
    assert await terminal.run(sign_up) == "1"
    await web.says("To user 7 - Three tips")
    assert web.output.count("To user 7 - Welcome") == 1


async def test_the_tutorial(dsn, server, tmp_path, launch):
    save_files(DOCS / "tutorial.md", tmp_path)
    terminal = Terminal(tmp_path, launch, {"AIOQUEUE_DSN": dsn, "AIOQUEUE_TEST_DSN": server.dsn()})
    web, _ = await terminal.follow(DOCS / "tutorial.md")
    assert web.output.count("Buying a label") == 1


async def test_the_app_factory(dsn, tmp_path, launch):
    save_files(DOCS / "recipes/app-factory.md", tmp_path)
    await Terminal(tmp_path, launch, {"DATABASE_URL": dsn}).follow(DOCS / "recipes/app-factory.md")


@pytest.fixture
def host(blank_dsn, tmp_path, launch):
    """It has the tutorial's app, the files that deploy it, and an empty database."""
    for page in ("tutorial.md", "recipes/docker.md", "recipes/systemd.md"):
        save_files(DOCS / page, tmp_path)
    return Terminal(tmp_path, launch, {"AIOQUEUE_DSN": blank_dsn})


async def runs_a_job_and_stops(host, worker):
    await host.run("""python -m aioqueue enqueue main.send_receipt '{"order_id": 7}'""")
    await worker.says("Sending the receipt for order 7")
    worker.send(signal.SIGTERM)
    assert await worker.exit_code() == 0


async def test_the_commands_of_the_compose_file(host, tmp_path):
    services = yaml.safe_load((tmp_path / "compose.yaml").read_text())["services"]
    await host.run(services["migrate"]["command"])
    worker = await host.start(services["worker"]["command"])
    await host.run(services["worker"]["healthcheck"]["test"])
    await runs_a_job_and_stops(host, worker)


async def test_the_commands_of_the_systemd_unit(host, tmp_path):
    unit = configparser.ConfigParser()
    unit.read(tmp_path / "shop-jobs.service")
    await host.run(unit["Service"]["ExecStartPre"].removeprefix("/srv/shop/.venv/bin/"))
    await runs_a_job_and_stops(host, await host.start(unit["Service"]["ExecStart"]))
