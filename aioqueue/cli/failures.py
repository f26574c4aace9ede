"""Turns the errors that are not bugs into one message."""

import importlib.util
import traceback

import click
from click.exceptions import NoArgsIsHelpError

from aioqueue._core.errors import AioQueueError, ConfigError
from aioqueue._core.masking.patterns import masked
from aioqueue._core.text import printable


def message_for(error: BaseException) -> str | None:
    """None for a crash, which only its traceback can explain."""
    if isinstance(error, click.ClickException):
        text = error.format_message()
    elif isinstance(error, AioQueueError):
        text = str(error)
    elif hasattr(error, "sqlstate"):  # such as a role that may read, but not write
        text = f"PostgreSQL refused: {error}"
    else:
        return None
    # A DSN typed in the wrong place would be quoted back, and end up in some CI log.
    return printable(masked(text))


def report(error: BaseException) -> int:
    """Prints the error, and returns the exit status for it."""
    if isinstance(error, click.Abort | KeyboardInterrupt):
        click.echo("Aborted.", err=True)
    elif isinstance(error, NoArgsIsHelpError):
        error.show()
    elif (message := message_for(error)) is None:
        crash = "".join(traceback.format_exception(error))
        click.echo(printable(masked(crash)), err=True, nl=False)
    elif isinstance(error, click.UsageError):
        click.UsageError(message, error.ctx).show()
    else:
        click.echo(f"Error: {message}", err=True)
    return error.exit_code if isinstance(error, click.ClickException) else 1


def require_extra(extra: str, feature: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise ConfigError(f"{feature} needs an extra: install aioqueue-pg[{extra}]")
