"""Prints what a run found. Its tables are in Markdown, for docs/contributing/stress-tests.md."""

import statistics
from collections import Counter

from tests.chaos import audit, measures

_EXAMPLES = 3


def report(history, evidence):
    """Returns whether the run was clean."""
    _print_table(["Total", ""], _totals(history, evidence))
    breaches = {
        column.__name__.replace("_", " "): list(column(history, evidence))
        for column in audit.COLUMNS
    }
    _print_table(["Column", "Breaches"], [(name, len(found)) for name, found in breaches.items()])
    _print_table(["Recovery, in seconds", "Faults", "Median", "Longest"], _recoveries(history))
    trends = list(measures.trends(history, evidence.long_lived))
    _print_table(
        ["Lowest reading", "Early", "Late"],
        [(f"{each.process}: {each.gauge}", round(each.early), round(each.late)) for each in trends],
    )

    breaches["not flat"] = [trend for trend in trends if not trend.is_flat]
    for name, found in breaches.items():
        for breach in found[:_EXAMPLES]:
            print(f"{name}: {breach}")
    return not any(breaches.values())


def _totals(history, evidence):
    acknowledged = {job[1] for _, _, jobs in history.noted["acknowledged"] for job in jobs}
    repeats = sum(bool(run.voided_by) for runs in history.runs.values() for run in runs[:-1])
    states = Counter(evidence.states.values())
    return {
        "jobs acknowledged": len(acknowledged),
        "jobs with their children, callbacks and ticks": len(evidence.states),
        "enqueues left in doubt": sum(len(tokens) for _, _, tokens in history.noted["in doubt"]),
        "runs": sum(map(len, history.runs.values())),
        "repeats after a lost process": repeats,
        "batches": len(history.noted["batch"]),
        "signals": len(history.noted["signal"]),
        "chunks": len(history.noted["chunk"]),
        "jobs that expired": states["expiring", "discarded"],
    }.items()


def _recoveries(history):
    times = measures.recovery_times(history)
    counts = Counter(kind for kind, _ in {(each.kind, each.began) for each in history.faults})
    settlements = [seconds for _, seconds in measures.kill_recoveries(history)]
    rows = [(kind, count, times[kind]) for kind, count in sorted(counts.items())]
    rows.append(("kill or poisoned, until settled", len(settlements), settlements))
    for name, count, seconds in rows:
        figures = [statistics.median(seconds), max(seconds)] if seconds else []
        yield name, count, *([f"{figure:.1f}" for figure in figures] or ["", ""])


def _print_table(heads, rows):
    for name, *cells in [heads, ["---", *["--:"] * len(heads[1:])], *rows]:
        texts = [f"{cell:,}" if isinstance(cell, int) else cell for cell in cells]
        print(f"| {name:46} |", *(f"{text:>9} |" for text in texts))
    print()
