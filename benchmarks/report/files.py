"""Writes the report's files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.report import chart, markdown
from benchmarks.report.summary import Row, summarise
from benchmarks.runner import Entry


def write(entries: Sequence[Entry], setting: Mapping[str, str], folder: Path) -> str:
    """Returns the Markdown."""
    rows = summarise(entries)
    text = markdown.render(rows, entries, setting)
    results = {
        "setting": setting,
        "figures": [_figure(row, rows) for row in rows],
        "entries": [_entry(entry) for entry in entries],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(text, encoding="utf-8")
    (folder / "results.json").write_text(json.dumps(results, indent=2))
    if compared := [row for row in rows if row.best_peer()]:
        chart.draw(compared, folder / "chart.svg")
    return text


def _figure(row: Row, rows: Sequence[Row]) -> dict[str, object]:
    return {
        "scenario": row.scenario.name,
        "title": row.title,
        "unit": row.unit,
        "samples": row.samples,
        "medians": {system: row.median(system) for system in row.samples},
        "best_peer": row.best_peer(),
        "lead": row.lead(),
        "share_of_plain_drain": row.share_of_baseline(rows),
    }


def _entry(entry: Entry) -> dict[str, object]:
    return {
        "scenario": entry.scenario.name,
        "system": entry.system,
        "size": entry.size,
        "skipped": entry.skipped,
        "error": entry.error,
    }
