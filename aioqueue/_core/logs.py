"""The queue's own log lines, with their secrets masked."""

import logging
from contextlib import suppress
from functools import partialmethod

import structlog

from aioqueue._core.masking.patterns import masked

_logger = structlog.get_logger("aioqueue")
_stdlib_logger = logging.getLogger("aioqueue")


class _Log:
    """Never raises. A closed pipe or a full disk under the log must not stop the queue."""

    def _write(self, level: str, event: str, /, **fields: object) -> None:
        with suppress(Exception):
            texts = {name: masked(text) for name, text in fields.items() if isinstance(text, str)}
            getattr(_logger, level)(masked(event), **fields | texts)

    debug = partialmethod(_write, "debug")
    info = partialmethod(_write, "info")
    warning = partialmethod(_write, "warning")
    error = partialmethod(_write, "error")


log = _Log()


def logs_each_job() -> bool:
    """Asks the standard library, since structlog prints every level until it is configured."""
    return _stdlib_logger.isEnabledFor(logging.DEBUG)
