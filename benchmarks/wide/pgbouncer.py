"""Puts PgBouncer, in transaction mode, in front of the database."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.database import HOST, dsn_for
from benchmarks.scenario import Figure, Run, Trial
from benchmarks.wide.children import free_port, serving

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
    user = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root

    with tempfile.TemporaryDirectory() as directory:
        configuration = Path(directory, "pgbouncer.ini")
        configuration.write_text(
            CONFIGURATION.format(host=HOST, port=port, server_port=target.port)
        )
        async with serving(port, program, "--quiet", *user, str(configuration)):
            return await run(replace(trial, dsn=dsn_for(port, target.path.lstrip("/"))))
