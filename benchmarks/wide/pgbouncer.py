"""Puts PgBouncer, in transaction mode, in front of the database."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from aioqueue._store.connection.cluster import hand_over, service_account
from benchmarks.scenario import Figure, Run, Trial
from benchmarks.server import HOST, dsn_for
from benchmarks.wide.children import serving
from tests.support.server import free_port

CONFIGURATION = """
[databases]
* = host={host} port={server_port} user=postgres

[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
"""


async def through_pgbouncer(run: Run, trial: Trial) -> list[Figure]:
    # Debian installs it in /usr/sbin, which only root has on PATH.
    program = shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if not program:
        raise FileNotFoundError("PgBouncer is not installed")
    target, port = urlsplit(trial.dsn), free_port()
    account = service_account()
    user = ["--user", account.pw_name] if account else []

    with tempfile.TemporaryDirectory() as directory:
        hand_over(Path(directory))
        configuration = Path(directory, "pgbouncer.ini")
        configuration.write_text(
            CONFIGURATION.format(host=HOST, port=port, server_port=target.port)
        )
        async with serving(port, program, "--quiet", *user, str(configuration)):
            return await run(replace(trial, dsn=dsn_for(port, target.path.lstrip("/"))))
