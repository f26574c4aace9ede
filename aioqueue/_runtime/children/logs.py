"""Passes a child's log lines through the worker's own logging configuration."""

import logging
from contextlib import suppress

import structlog

from aioqueue._runtime.children.messages import LogLine


def levels() -> dict[str, int]:
    """So that a child does not send what would only be dropped."""
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    return {name: each.level for name, each in loggers.items() if isinstance(each, logging.Logger)}


def write(line: LogLine) -> None:
    """Call it in a copy of the job's context. Like the queue's own log, it never raises."""
    with suppress(Exception):
        fields = {name: value.open() for name, value in line.fields.items()}
        bound = {name: value.open() for name, value in line.context.items()}
        structlog.contextvars.bind_contextvars(**bound)
        if line.error:
            error = line.error.open()
            fields["exc_info"] = type(error), error, error.__traceback__
        if line.method:
            method = getattr(structlog.get_logger(line.logger), line.method)
            method(fields.pop("event", None), *fields.pop("positional_args", ()), **fields)
        elif (logger := logging.getLogger(line.logger)).isEnabledFor(fields["levelno"]):
            logger.handle(logging.makeLogRecord(fields))
