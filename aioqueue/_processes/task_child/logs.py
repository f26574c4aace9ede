"""Sends a child's log lines to its worker, which has the program's logging configuration."""

import logging
import sys
from collections.abc import Mapping
from typing import Any

import structlog
from structlog.typing import EventDict

from aioqueue._processes.task_child.line import Line
from aioqueue._runtime.children.messages import LogLine
from aioqueue._runtime.children.parcels import ErrorParcel, Parcel


class Forwarder(logging.Handler):
    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line

    def take_over(self, levels: Mapping[str, int]) -> None:
        """From whatever an import has set up, which the worker has too."""
        for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
            if isinstance(logger, logging.Logger):
                logger.handlers, logger.propagate = [], True
        logging.root.addHandler(self)
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)
        # In place, since loggers that are already bound hold on to the list.
        processors = structlog.get_config()["processors"]
        if isinstance(processors, list):
            processors[:] = [self._process]
        else:
            processors = [self._process]
        structlog.configure(processors, logger_factory=structlog.stdlib.LoggerFactory())

    def emit(self, record: logging.LogRecord) -> None:
        try:
            fields = vars(record).copy()
            if record.args or not isinstance(record.msg, dict):  # a formatter may want the dict
                fields |= {"msg": record.getMessage(), "args": ()}
            self._send(record.name, None, fields)
        except Exception:
            self.handleError(record)

    def _process(self, logger: object, method: str, event: EventDict) -> EventDict:
        self._send(getattr(logger, "name", ""), method, dict(event))
        raise structlog.DropEvent

    def _send(self, logger: str, method: str | None, fields: dict[str, Any]) -> None:
        if self._line.is_in_fork:
            print(fields.get("event" if method else "msg"), file=sys.stderr)
            return
        error = _error_in(fields.pop("exc_info", None))
        bound = structlog.contextvars.get_contextvars()
        self._line.send(LogLine(logger, method, _packed(fields), _packed(bound), error))


def _packed(fields: Mapping[str, object]) -> dict[str, Parcel]:
    return {name: Parcel.of(value) for name, value in fields.items()}


def _error_in(exc_info: object) -> ErrorParcel | None:
    if isinstance(exc_info, tuple):
        exc_info = exc_info[1]
    elif exc_info and not isinstance(exc_info, BaseException):
        exc_info = sys.exception()
    return ErrorParcel.of(exc_info) if isinstance(exc_info, BaseException) else None
