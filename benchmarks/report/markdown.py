"""The report for people."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from tabulate import tabulate

from benchmarks.report.summary import Row
from benchmarks.runner import Entry
from benchmarks.scenario import readable

LEGEND = (
    "Medians, ± half the range over the rounds. "
    "The lead is how many times better aioqueue is than the best peer; below 1, the peer wins."
)


def render(rows: Sequence[Row], entries: Sequence[Entry], setting: Mapping[str, str]) -> str:
    compared = [row for row in rows if row.best_peer()]
    alone = [row for row in rows if not row.best_peer()]
    sections = [
        *(_table(part, rows) for part in (compared, alone) if part),
        LEGEND,
        "\n".join(_notes(entries)),
        "\n".join(f"- {name}: {value}" for name, value in setting.items()),
    ]
    return "\n\n".join(sections) + "\n"


def _table(part: Sequence[Row], rows: Sequence[Row]) -> str:
    systems = dict.fromkeys(system for row in part for system in row.samples)
    columns = {
        "Work": [row.title for row in part],
        "Unit": [row.unit for row in part],
        **{system: [_cell(row, system) for row in part] for system in systems},
        "Lead": [_lead(row) for row in part],
        "Of own plain drain": [_share(row, rows) for row in part],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    alignment = ["left", "left"] + ["right"] * (len(filled) - 2)
    return tabulate(filled, "keys", "pipe", colalign=alignment, disable_numparse=True)


def _cell(row: Row, system: str) -> str:
    if system not in row.samples:
        return "-"
    spread = row.spread(system)
    return readable(row.median(system)) + ("" if spread is None else f" ±{spread:.0%}")


def _lead(row: Row) -> str:
    lead = row.lead()
    return "" if lead is None else f"{readable(lead)}x {row.best_peer()}"


def _share(row: Row, rows: Sequence[Row]) -> str:
    share = row.share_of_baseline(rows)
    return "" if share is None else f"{share:.0%}"


def _notes(entries: Sequence[Entry]) -> Iterator[str]:
    for _, group in groupby(entries, key=lambda entry: entry.scenario.name):
        members = list(group)
        scenario = members[0].scenario
        sizes = [f"{entry.system} {entry.size:,}" for entry in members if not entry.skipped]
        sentences = [
            f"Rounds: {scenario.rounds}.",
            f"{scenario.size_unit.capitalize()}: {', '.join(sizes) or 'none'}.",
            scenario.remark,
            *(f"{entry.system} {entry.skipped}." for entry in members if entry.skipped),
            *(f"**{entry.system} failed: {entry.error}**" for entry in members if entry.error),
        ]
        yield f"- `{scenario.name}`: {' '.join(filter(None, sentences))}"
