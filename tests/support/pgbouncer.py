"""PgBouncer on a loopback port, in transaction mode unless told otherwise."""

import os
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from aioqueue._store.connection.cluster import service_account
from tests.support.server import free_port, is_listening
from tests.support.waiting import until

PROGRAM = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', '')}:/usr/sbin")

_CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {directory}/users
pool_mode = transaction
; Few sessions, handed out in turn, so that anything left on one meets another client.
default_pool_size = 4
server_round_robin = 1
{settings}
"""


@asynccontextmanager
async def running_pgbouncer(server_port, password="", **settings):
    """Yields its port."""
    lines = "\n".join(f"{name} = {value}" for name, value in settings.items())
    if not PROGRAM:
        pytest.skip("PgBouncer is not installed")
    port, account = free_port(), service_account()
    with tempfile.TemporaryDirectory(prefix="aioqueue-pgbouncer-") as name:
        directory = Path(name)
        directory.chmod(0o755)
        (directory / "users").write_text(f'"postgres" "{password}"\n')
        (directory / "pgbouncer.ini").write_text(
            _CONFIGURATION.format(
                server_port=server_port, port=port, directory=directory, settings=lines
            )
        )
        process = subprocess.Popen(
            [PROGRAM, "--quiet", directory / "pgbouncer.ini"], user=account and account.pw_uid
        )
        try:
            await until(lambda: is_listening(port))
            yield port
        finally:
            process.kill()
            process.wait()
