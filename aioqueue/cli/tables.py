"""Prints tables. What users wrote stays text: no markup, no escapes."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import click
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from aioqueue._core.records import JobState
from aioqueue.cli import output

_COLOURS = {
    JobState.READY: "cyan",
    JobState.CLAIMED: "blue",
    JobState.BLOCKED: "yellow",
    JobState.FAILED: "red",
    JobState.FINISHED: "green",
}


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, may_cut: Sequence[str]
) -> None:
    """On a narrow terminal, only the columns in `may_cut` give way, the widest first."""
    listed = list(rows)
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading, *values in zip(headings, *listed, strict=True):
        is_numeric = any(isinstance(value, int | timedelta) for value in values)
        justify: JustifyMethod = "right" if is_numeric else "left"
        table.add_column(_on_one_line(heading), justify=justify, no_wrap=heading not in may_cut)
    for row in listed:
        table.add_row(*map(_on_one_line, row))
    _print(table)


def print_fields(fields: dict[str, object]) -> None:
    table = Table(box=None, pad_edge=False, show_header=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in fields.items():
        if value is not None:
            table.add_row(name, _cell(value))
    _print(table)


def _print(table: Table) -> None:
    console = Console()
    # Any narrower, and rich would cut ids and counts too. A pipe gets whole lines.
    console.width = max(console.width, 80) if sys.stdout.isatty() else 100_000
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip(" ") for line in captured.get().split("\n")), nl=False)


def _on_one_line(value: object) -> Text:
    cell = _cell(value)
    cell.no_wrap = True
    return cell


def _cell(value: object) -> Text:
    match value:
        case None:
            return Text()
        case JobState():
            return Text(value, _COLOURS.get(value, ""))
        case int():
            return Text(f"{value:,}", "" if value else "dim")
        case datetime():
            return Text(output.local_time(value))
        case timedelta():
            return Text(_span(value))
    return Text(output.one_line(str(value)))


def _span(span: timedelta) -> str:
    minutes, seconds = divmod(max(0, int(span.total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes}m"
    return f"{minutes}m {seconds}s" if minutes else f"{seconds}s"
