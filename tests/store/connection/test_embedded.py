import os
import pwd
import shutil
import stat
import subprocess

import psutil
import pytest

from aioqueue import AioQueue, ConfigError, enqueue
from aioqueue._store.connection.cluster import program_directory
from tests.support.programs import ROOT
from tests.support.waiting import until


def processes_of(directory):
    return [
        process
        for process in psutil.process_iter(["cwd", "cmdline", "status"])
        if str(directory) in f"{process.info['cwd']} {process.info['cmdline']}"
        and process.info["status"] != psutil.STATUS_ZOMBIE
    ]


async def test_data_outlives_the_server_which_stops_with_its_last_user(tmp_path):
    directory = tmp_path / ("a long name with 'quotes' " * 5).strip()
    jobs = AioQueue(f" Embedded: {directory} ")
    task = jobs.task(lambda: "kept")
    async with jobs:
        job = await enqueue(task)
        assert processes_of(tmp_path)
    assert not (directory / "server/data/postmaster.pid").exists()
    async with jobs.running():
        assert await job.result(30) == "kept"
    await until(lambda: not processes_of(tmp_path))


async def test_processes_share_a_server_that_stops_even_after_kill_9(tmp_path, launch):
    code = (
        "import time; from aioqueue import *;"
        "print('job', enqueue_sync(AioQueue().remote('x')).id); time.sleep(100)"
    )
    users = [launch("-c", code, env={"AIOQUEUE_DSN": f"embedded:{tmp_path}"}) for _ in range(3)]
    for user in users:
        await user.says("\n", timeout=90)  # unbuffered, the line comes in pieces
    assert sorted(user.output for user in users) == ["job 1\n", "job 2\n", "job 3\n"]

    users[0].process.kill()
    async with AioQueue(f"embedded:{tmp_path}") as jobs:
        assert (await jobs.admin.stats())[0].ready == 3
    assert (tmp_path / "server/data/postmaster.pid").exists()
    for user in users[1:]:
        user.process.kill()
    await until(lambda: not processes_of(tmp_path))


async def test_only_its_owner_can_reach_it(tmp_path):
    tmp_path.chmod(0o755)
    async with AioQueue(f"embedded:{tmp_path}") as jobs:
        psql = [program_directory() / "psql", "-XAtc", "SHOW listen_addresses", jobs.dsn]
        assert subprocess.run(psql, capture_output=True, check=True).stdout.strip() == b""
        for path in (tmp_path, tmp_path / "socket"):
            assert stat.S_IMODE(path.stat().st_mode) == 0o700
        if os.geteuid() == 0:  # not even the system user that the server runs as
            runner = pwd.getpwuid((tmp_path / "socket").stat().st_uid)
            attempt = subprocess.run(psql, capture_output=True, user=runner.pw_uid, cwd="/")
            assert b"Peer authentication failed" in attempt.stderr


async def test_a_directory_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(ConfigError, match="holds other files"):
        await AioQueue(f"embedded:{tmp_path}").migrate()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


async def test_missing_programs_are_explained(tmp_path, launch):
    env = {"AIOQUEUE_PG_BIN": str(tmp_path), "AIOQUEUE_DSN": f"embedded:{tmp_path}"}
    program = launch("-m", "aioqueue", "migrate", env=env)
    assert await program.exit_code() != 0
    assert "AIOQUEUE_PG_BIN=$(brew --prefix postgresql@18)/bin" in program.output
    assert "Traceback" not in program.output


async def test_a_checkouts_own_build_leaves_the_readmes_directory_free(tmp_path):
    script, tools = tmp_path / "scripts/with-postgres", tmp_path / "tools"
    script.parent.mkdir()
    shutil.copy(ROOT / "scripts/with-postgres", script)
    tools.mkdir()  # all of the PATH, so that the script finds no server and no other installer
    for name in ("dirname", "mkdir", "ln"):
        (tools / name).symlink_to(shutil.which(name))
    installer = tools / "micromamba"
    installer.write_text(f'#!/bin/sh\nmkdir -p "$5" && ln -s "{program_directory()}" "$5/bin"\n')
    installer.chmod(0o755)

    command = [script, "/bin/sh", "-c", 'echo "$AIOQUEUE_PG_BIN"']
    found = subprocess.check_output(command, env={"PATH": str(tools)}, text=True)
    assert found.startswith(str(tmp_path))
    await AioQueue(f"embedded:{tmp_path}/.postgres").migrate()
