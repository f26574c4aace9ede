"""Keeps the logs of a process under test off the terminal."""

import os
import sys
from typing import TextIO


def discard_stdout() -> TextIO:
    """Returns the real stream. Log lines are still rendered, as that is part of a system's cost."""
    real = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return real
