"""Prints for people and for scripts. What users wrote stays text: no markup, no escapes."""

import dataclasses
import json
import signal
import sys
from datetime import datetime, timedelta
from typing import Any

import click

from aioqueue._core.text import printable


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def require_terminal(purpose: str) -> None:
    if not sys.stdin.isatty():
        raise click.ClickException(f"There is no terminal to ask on. To {purpose}, add --yes.")


def confirm(question: str) -> None:
    # The handler of asyncio.run would only cancel the task, which is blocked on this prompt.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        click.confirm(printable(question), abort=True, err=True)
    finally:
        signal.signal(signal.SIGINT, handler)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=_plain))


def fields_of(record: Any) -> dict[str, object]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def one_line(text: str) -> str:
    """A line break would let one row pass for two."""
    return printable(text).replace("\n", r"\n").replace("\t", r"\t")


def _plain(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return fields_of(value)
