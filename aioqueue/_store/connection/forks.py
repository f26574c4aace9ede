"""Keeps this process's connections out of its forks, such as a ProcessPoolExecutor's workers.

A fork's copy of a socket would hold the session open, and so keep a killed process looking alive.
"""

import os
import sys
from pathlib import Path
from typing import Any
from weakref import WeakSet

_connections: WeakSet[Any] = WeakSet()


def withhold(connection: object) -> None:
    _connections.add(connection)


def _let_go() -> None:
    """Replaces each descriptor instead of closing it, since its transport may yet use it."""
    with Path(os.devnull).open() as nothing:
        for connection in _connections:
            transport = connection._transport
            if not transport.is_closing():
                descriptor = transport.get_extra_info("socket").fileno()
                os.dup2(nothing.fileno(), descriptor, inheritable=False)
    _connections.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_let_go)
