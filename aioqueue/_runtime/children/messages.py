"""What a worker and one of its children say to each other, on sockets that only they hold."""

import pickle
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from aioqueue._core.records import JobInfo
from aioqueue._runtime.children.parcels import ErrorParcel, Parcel
from aioqueue._runtime.children.references import Reference
from aioqueue._tasks.origins import Origin

_HEADER = struct.Struct("!Q")
"""The length of the pickle that follows."""


def encode(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _HEADER.pack(len(body)) + body


def take_from(received: bytearray) -> Iterator[Any]:
    """Removes the messages that have arrived whole."""
    while len(received) >= _HEADER.size:
        end = _HEADER.size + _HEADER.unpack_from(received)[0]
        if len(received) < end:
            return
        body = received[_HEADER.size : end]
        del received[:end]
        yield pickle.loads(body)


def read_from(source: socket.socket) -> Iterator[Any]:
    """Blocks for each message, until the other end is gone."""
    # No buffered reader, whose lock a fork could inherit in the hands of another thread.
    received = bytearray()
    with suppress(OSError):
        while data := source.recv(2**16):
            received += data
            yield from take_from(received)


# To the child


class Load(NamedTuple):
    """Has it import a task. It answers with `Done`."""

    task: str
    origin: Origin
    path: list[str]
    argv: list[str]
    settings: dict[str, Any]
    has_password: bool
    log_levels: dict[str, int]
    context: list[Reference]
    before_enqueue: list[Reference]
    around_threads: list[Reference]


class Run(NamedTuple):
    """Has it run a job. It answers with `Done`."""

    claim: int
    id: int
    task: str
    queue: str
    arguments: str
    attempt: int
    details: dict[str, Any]
    cause: JobInfo | None
    overrides: bytes | None
    """The pickled overrides of the task's dependencies."""


class Stop(NamedTuple):
    """Tells its job to wind up."""

    order: int
    """Which of its orders, counted from 1. This may overtake that."""
    interruption: Any
    """None if the worker is stopping, but still waits for the job."""


class Reply(NamedTuple):
    number: int
    value: Any
    error: ErrorParcel | None


class Leave(NamedTuple):
    """Has an idle one exit."""


# To the worker


class Done(NamedTuple):
    result: str | None = None
    error: ErrorParcel | None = None
    result_error: str | None = None


class Request(NamedTuple):
    """Has it call a method on its loop, in the job's context. It answers with `Reply`."""

    number: int | None
    """None if no answer is wanted."""
    method: str
    """A dotted path from `execution`, or from one of the things that the pool serves."""
    arguments: tuple[Any, ...]


class LogLine(NamedTuple):
    logger: str
    method: str | None
    """The one of structlog's that was called. None for a record of the standard library."""
    fields: dict[str, Parcel]
    context: dict[str, Parcel]
    """What the job has bound with `structlog.contextvars`."""
    error: ErrorParcel | None
