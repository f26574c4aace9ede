"""Writes the report's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from benchmarks.report import chart, markdown
from benchmarks.report.summary import Row, compared, summarise
from benchmarks.runner import Entry
from benchmarks.systems.roster import RELEASE


def write(entries: Sequence[Entry], setting: Mapping[str, str], folder: Path) -> None:
    """In the JSON, what never happened in a stalled trial is null."""
    rows = summarise(entries)
    text = markdown.render(entries, setting)
    results = {
        "setting": setting,
        "figures": [_figure(row, rows) for row in rows],
        "entries": [_entry(entry) for entry in entries],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(text, encoding="utf-8")
    (folder / "results.json").write_bytes(orjson.dumps(results, option=orjson.OPT_INDENT_2))
    for kind, part in compared(rows).items():
        chart.draw(part, folder / f"{kind}.svg")


def _figure(row: Row, rows: Sequence[Row]) -> dict[str, object]:
    return {
        "scenario": row.scenario.name,
        "title": row.title,
        "unit": row.unit,
        "at": row.at,
        "samples": row.samples,
        "medians": {system: row.median(system) for system in row.samples},
        "best_peer": row.best_peer(),
        "lead": row.lead_over(row.best_peer()),
        "lead_over_release": row.lead_over(RELEASE.name),
        "share_of_baseline": row.share_of_baseline(rows),
    }


def _entry(entry: Entry) -> dict[str, object]:
    return {
        "scenario": entry.scenario.name,
        "system": entry.system,
        "size": entry.size,
        "skipped": entry.skipped,
        "error": entry.error,
    }
