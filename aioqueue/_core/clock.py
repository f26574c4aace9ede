"""A clock that keeps running in an app's tests."""

import time
from collections.abc import Callable


def monotonic(real: Callable[[], float] = time.monotonic) -> float:
    """freezegun replaces `time.monotonic` in every module, but not in a default argument."""
    return real()
