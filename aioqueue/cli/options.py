"""The options that several commands share."""

import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from aioqueue._api.filters import Filter
from aioqueue._core import where
from aioqueue._core.records import JobState
from aioqueue._processes.target import Target

Command = Callable[..., Any]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}

ID = click.IntRange(1, 2**63 - 1)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,8}(?:\.\d+)?)([smhd]?)", text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 90s, 15m, 2h or 7d")
    return timedelta(**{_UNITS[match[2] or "s"]: float(match[1])})


def moment(text: str) -> datetime:
    """Without an offset, local time, as the tables show it."""
    try:
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except ValueError, OverflowError:
        raise ValueError(f"{text!r} is not a time such as 2030-01-31T09:00") from None


def past_moment(text: str) -> datetime:
    try:
        is_age = text.strip().endswith(tuple(_UNITS))
        return datetime.now(UTC) - duration(text) if is_age else moment(text)
    except ValueError, OverflowError:
        raise ValueError(f"{text!r} is neither like 2030-01-31T09:00 nor an age like 2h") from None


def app_argument(command: Command) -> Command:
    """Passes `target`, for a command that needs the app's code."""
    return click.argument("app", metavar="MODULE:ATTR")(_with_target(command))


def database(command: Command) -> Command:
    """Passes `target`, for a command that only needs the database."""
    help = "Take the DSN, the schema and other settings from this app."
    return click.option("--app", metavar="MODULE:ATTR", help=help)(_with_target(command))


def filters(*, exact: bool) -> Callable[[Command], Command]:
    """Passes `filter`, with the terms that were given."""
    states = click.Choice([state.value for state in JobState], case_sensitive=False)
    time_option = functools.partial(click.option, type=past_moment, metavar="TIME")
    shared = [
        click.option("--state", type=states, metavar="STATE", help=f"{', '.join(JobState)}."),
        click.option("--queue", metavar="NAME", help="In this queue."),
        click.option("--task", metavar="NAME", help="Of this task."),
        click.option("--error", "error_type", metavar="CLASS", help="Whose last error was this."),
        click.option(
            "--where",
            multiple=True,
            metavar="NAME=VALUE",
            help="With this argument or context. A value alone may have any name.",
        ),
        click.option(
            "--exact/--partial",
            default=exact,
            show_default=True,
            help="Match whole names, or parts of them in any letter case.",
        ),
        click.option("--batch", "batch_id", type=int, metavar="ID", help="Members of this batch."),
        time_option("--since", help="Enqueued since, as in 2h."),
        time_option("--until", help="Enqueued before."),
        time_option("--finished-since", help="Ended since."),
        time_option("--finished-until", help="Ended before."),
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_filter(**options: Any) -> Any:
            terms = {name: options.pop(name) for name in Filter.__annotations__}
            terms["where"] = where.parse(terms["where"]) or None
            given = {name: value for name, value in terms.items() if value is not None}
            return command(filter=given, **options)

        return functools.reduce(lambda inner, option: option(inner), shared[::-1], with_filter)

    return decorate


def _with_target(command: Command) -> Command:
    @click.option("--dsn", metavar="DSN", help="The database. Else the app's, else AIOQUEUE_DSN.")
    @click.option("--schema", metavar="NAME", help="Else the app's, else aioqueue.")
    @functools.wraps(command)
    def with_target(app: str | None, dsn: str | None, schema: str | None, **options: Any) -> Any:
        return command(target=Target(app, dsn, schema), **options)

    return with_target
