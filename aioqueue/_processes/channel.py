"""The messages between a parent and its child: one to a line, on a socket that only they hold."""

import base64
import pickle
from typing import Any


def encode(message: object) -> bytes:
    return base64.b64encode(pickle.dumps(message)) + b"\n"


def decode(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line))
