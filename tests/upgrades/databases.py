"""Restores the database of release 0.1.0, and describes databases for comparison."""

import gzip
import re
import subprocess
from pathlib import Path

from aioqueue._store.connection.cluster import program_directory
from tests.conftest import execute

HERE = Path(__file__).parent

JOB_STATES = """
    SELECT id, state, task, queue, priority, arguments, attempts, errors, progress, result,
           enqueued_at, scheduled_at, started_at, finished_at, process_id, batch_id
    FROM aioqueue.job_states ORDER BY id
"""
"""The columns of version 1."""


async def restore_version_1(dsn):
    await execute(dsn, gzip.decompress((HERE / "version_1.sql.gz").read_bytes()).decode())
    await execute(dsn, (HERE / "shift_times.sql").read_text())


def structure(dsn):
    """Tables, indexes, functions, triggers and their settings, with owners and grants."""
    # Whether a table uses lz4 depends on the server that first held it.
    options = ["--schema-only", "--schema=aioqueue", "--no-toast-compression"]
    dump = subprocess.check_output([program_directory() / "pg_dump", *options, dsn], text=True)
    return re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump).splitlines()
