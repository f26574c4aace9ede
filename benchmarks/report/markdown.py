"""The report for people."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from tabulate import tabulate

from benchmarks.report.summary import Row, compared, summarise
from benchmarks.runner import Entry
from benchmarks.scenario import readable
from benchmarks.systems.roster import RELEASE, SYSTEMS

LEGEND = (
    "Medians, ± half the range over the rounds. A lead is how many times better aioqueue is than "
    "its release or the best peer; below 1, the other wins."
)


def render(entries: Sequence[Entry], setting: Mapping[str, str]) -> str:
    sections = [
        *_tables(summarise(entries), lambda row: row.title, "pipe"),
        LEGEND,
        "\n".join(_notes(entries)),
        "\n".join(f"- {name}: {value}" for name, value in setting.items()),
    ]
    return "\n\n".join(sections) + "\n"


def brief(entries: Sequence[Entry]) -> str:
    """For the terminal: the scenarios by name, and no notes but the failures."""
    failures = [
        f"{each.scenario.name} failed for {each.system}: {each.error}"
        for each in entries
        if each.error
    ]
    tables = _tables(summarise(entries), lambda row: row.name, "simple")
    return "\n\n".join([*tables, LEGEND, *failures])


def _tables(rows: Sequence[Row], heading: Callable[[Row], str], style: str) -> Iterator[str]:
    alone = [row for row in rows if row.at is None and not row.best_peer()]
    tables = [_columns(part, rows, heading) for part in (*compared(rows).values(), alone) if part]
    for system in SYSTEMS:
        if series := [row for row in rows if row.at is not None and system in row.samples]:
            tables.append(_timeline(series, system))
    for columns in tables:
        alignment = ["left", "left"] + ["right"] * (len(columns) - 2)
        yield tabulate(columns, "keys", style, colalign=alignment, disable_numparse=True)


def _columns(
    part: Sequence[Row], rows: Sequence[Row], heading: Callable[[Row], str]
) -> dict[str, list[str]]:
    columns = {
        "Work": [heading(row) for row in part],
        "Unit": [row.unit for row in part],
        **{system: [_cell(row, system) for row in part] for system in SYSTEMS},
        "Over release": [_lead(row, RELEASE.name) for row in part],
        "Over best peer": [_lead(row, row.best_peer(), named=True) for row in part],
        "Of baseline": [_share(row, rows) for row in part],
    }
    return {name: cells for name, cells in columns.items() if any(cells)}


def _timeline(series: Sequence[Row], system: str) -> dict[str, list[str]]:
    units = {row.label: row.unit for row in series}
    cells = {(row.label, row.at): _cell(row, system) for row in series}
    return {
        f"Over time: {system}": list(units),
        "Unit": list(units.values()),
        **{
            f"{at:.0f} s": [cells.get((label, at), "") for label in units]
            for at in sorted({at for _, at in cells if at is not None})
        },
    }


def _cell(row: Row, system: str) -> str:
    if system not in row.samples:
        return ""
    values, median = row.samples[system], row.scenario.readable(row.median(system))
    if 0 < (stalls := values.count(math.inf)) < len(values):
        return f"{median} ({stalls} of {len(values)} stalled)"
    spread = row.spread(system)
    return median if spread is None else f"{median} ±{spread:.0%}"


def _lead(row: Row, system: str | None, named: bool = False) -> str:
    lead = row.lead_over(system)
    if lead is None:
        return ""
    return f"{readable(lead)}x {system}" if named else f"{readable(lead)}x"


def _share(row: Row, rows: Sequence[Row]) -> str:
    share = row.share_of_baseline(rows)
    return "" if share is None else f"{share:.0%} of {row.scenario.baseline}"


def _notes(entries: Sequence[Entry]) -> Iterator[str]:
    for _, group in groupby(entries, key=lambda entry: entry.scenario.name):
        members = list(group)
        scenario = members[0].scenario
        sizes = [f"{entry.system} {entry.size:,}" for entry in members if not entry.skipped]
        sentences = [
            f"Rounds: {max(len(entry.rounds) for entry in members)}.",
            f"{scenario.size_unit.capitalize()}: {', '.join(sizes) or 'none'}.",
            scenario.remark,
            *(f"{entry.system} {entry.skipped}." for entry in members if entry.skipped),
            *(f"**{entry.system} failed: {entry.error}**" for entry in members if entry.error),
        ]
        yield f"- `{scenario.name}`: {' '.join(filter(None, sentences))}"
