"""A panel of bars for each figure that a peer has too."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.report.summary import Row
from benchmarks.scenario import readable

COLUMNS = 2
OURS, THEIRS = "#2563eb", "#9ca3af"


def draw(rows: Sequence[Row], path: Path) -> None:
    lines = math.ceil(len(rows) / COLUMNS)
    figure = Figure(figsize=(6 * COLUMNS, 2.1 * lines), layout="constrained")
    for position, row in enumerate(rows, start=1):
        _draw_panel(figure.add_subplot(lines, COLUMNS, position), row)
    figure.savefig(path)


def _draw_panel(panel: Axes, row: Row) -> None:
    systems = sorted(row.samples, key=row.median, reverse=not row.higher_is_better)
    medians = [row.median(system) for system in systems]
    below = [row.median(system) - min(row.samples[system]) for system in systems]
    above = [max(row.samples[system]) - row.median(system) for system in systems]
    colours = [OURS if system == "aioqueue" else THEIRS for system in systems]
    bars = panel.barh(systems, medians, xerr=[below, above], color=colours)
    panel.bar_label(bars, [readable(median) for median in medians], padding=4, fontsize=9)

    better = "higher" if row.higher_is_better else "lower"
    panel.set_title(f"{row.title}\n{row.unit}, {better} is better", loc="left", fontsize=10)
    panel.margins(x=0.15)
    panel.set_xticks([])
    panel.spines[["top", "right", "bottom"]].set_visible(False)
