"""The queue's own log lines, with their secrets masked."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from aioqueue._core.masking.patterns import masked

_stdlib_logger = logging.getLogger("aioqueue")
_masked = lru_cache(maxsize=64)(masked)
"""In an outage, thousands of lines a second repeat the same few texts."""


class _Log:
    """Never raises. A closed pipe or a full disk under the log must not stop the queue."""

    before_first_line: Callable[[], None] | None = None
    unwanted_levels: tuple[str, ...] = ()
    """Lines that would be filtered out are not worth a command's import of structlog."""

    @cached_property
    def _logger(self) -> Any:
        import structlog  # late, since most commands log nothing

        if self.before_first_line:
            self.before_first_line()
        return structlog.get_logger("aioqueue")

    def debug(self, event: str, /, **fields: object) -> None:
        self._write("debug", event, fields)

    def info(self, event: str, /, **fields: object) -> None:
        self._write("info", event, fields)

    def warning(self, event: str, /, **fields: object) -> None:
        self._write("warning", event, fields)

    def error(self, event: str, /, **fields: object) -> None:
        self._write("error", event, fields)

    def _write(self, level: str, event: str, fields: dict[str, object]) -> None:
        if level in self.unwanted_levels:
            return
        with suppress(Exception):
            for name, value in fields.items():
                if isinstance(value, str):
                    fields[name] = _masked(value)
            getattr(self._logger.bind(), level)(_masked(event), **fields)


log = _Log()


def logs_each_job() -> bool:
    """Asks the standard library, since structlog prints every level until it is configured."""
    return _stdlib_logger.isEnabledFor(logging.DEBUG)
