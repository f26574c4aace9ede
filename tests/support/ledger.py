"""A record of what processes did, kept in files so that it owes nothing to the queue."""

import os
import time
from functools import cache
from pathlib import Path

import orjson

VARIABLE = "AIOQUEUE_TEST_LEDGER"


def note(kind, *fields):
    """One unbuffered write, so the entry outlives a `kill -9` that follows it."""
    os.write(_own_file(), orjson.dumps((time.time(), kind, *fields)) + b"\n")


def entries(directory):
    """Yields (pid, time, kind, fields), each process's in order."""
    for path in Path(directory).glob("*.ledger"):
        pid = int(path.stem)
        with path.open("rb") as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    at, kind, *fields = orjson.loads(line)
                    yield pid, at, kind, fields


@cache
def _own_file():
    path = Path(os.environ[VARIABLE], f"{os.getpid()}.ledger")
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
