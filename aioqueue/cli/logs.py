"""Sets up logging on stderr, where the app has not done so itself."""

import logging
import os
import sys

import structlog
from structlog.typing import EventDict, Processor

from aioqueue._core.logs import logs_each_job
from aioqueue._core.text import printable


def configure(level: str | None, format: str | None = None, *, with_pid: bool = False) -> None:
    """Call it after the app's import, which is where an app would configure its own."""
    if level:
        logging.getLogger("aioqueue").setLevel(level.upper())
    threshold = getattr(logging, (level or ("debug" if logs_each_job() else "info")).upper())
    is_text = format == "text" if format else sys.stderr.isatty()
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.format_exc_info,
        *([_add_pid] if with_pid else []),
        *(_as_text() if is_text else _as_json()),
    ]
    if not structlog.is_configured():
        structlog.configure(
            processors,
            wrapper_class=structlog.make_filtering_bound_logger(threshold),
            logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        )
    if not logging.root.handlers:
        formatter = structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_logger_name,
                _add_extras,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                *processors,
            ]
        )
        handler = logging.StreamHandler()
        # Lines that the app's structlog sends through logging have been rendered already.
        factory = structlog.get_config()["logger_factory"]
        is_rendered = isinstance(factory, structlog.stdlib.LoggerFactory)
        handler.setFormatter(logging.Formatter() if is_rendered else formatter)
        # The debug lines of every library in the process would bury those that were asked for.
        logging.basicConfig(handlers=[handler], level=max(threshold, logging.INFO))


def _as_json() -> list[Processor]:
    return [
        structlog.processors.TimeStamper("iso"),
        structlog.processors.JSONRenderer(skipkeys=True),
    ]


def _as_text() -> list[Processor]:
    return [
        structlog.processors.TimeStamper("%H:%M:%S", utc=False),
        _make_printable,
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty() and not os.environ.get("NO_COLOR"),
            exception_formatter=structlog.dev.plain_traceback,
            sort_keys=False,
        ),
    ]


def _add_extras(logger: logging.Logger, method: str, event: EventDict) -> EventDict:
    """What `extra=` gave, unless it would replace the message."""
    return {**structlog.stdlib.ExtraAdder()(logger, method, dict(event)), **event}


def _add_pid(_logger: object, _method: str, event: EventDict) -> EventDict:
    return {"pid": os.getpid(), **event}


def _make_printable(_logger: object, _method: str, event: EventDict) -> EventDict:
    return {
        name: printable(value) if isinstance(value, str) else value for name, value in event.items()
    }
