"""Prints what a run found."""

import statistics
from collections import Counter

from tests.chaos import audit, measures

_EXAMPLES = 3


def report(history, evidence):
    """Returns whether the run was clean."""
    _print_totals(history)
    is_clean = True
    print()
    for column in audit.COLUMNS:
        breaches = list(column(history, evidence))
        is_clean &= not breaches
        print(f"{column.__name__.replace('_', ' '):34}{len(breaches):>9,}")
        for breach in breaches[:_EXAMPLES]:
            print(f"    {breach}")

    print(f"\n{'recovery (s)':14}{'faults':>8}{'median':>8}{'longest':>9}")
    times = measures.recovery_times(history)
    for kind, count in sorted(Counter(fault.kind for fault in history.faults).items()):
        seconds = times[kind]
        figures = f"{statistics.median(seconds):8.1f}{max(seconds):9.1f}" if seconds else ""
        print(f"{kind:14}{count:8}{figures}")

    print(f"\n{'lowest reading':30}{'early':>8}{'late':>8}")
    for trend in measures.trends(history, evidence.long_lived):
        is_clean &= trend.is_flat
        verdict = "" if trend.is_flat else "  NOT FLAT"
        print(f"{trend.process:12}{trend.gauge:18}{trend.early:8.0f}{trend.late:8.0f}{verdict}")
    return is_clean


def _print_totals(history):
    acknowledged = {job[1] for _, _, jobs in history.noted["acknowledged"] for job in jobs}
    repeats = sum(bool(run.voided_by) for runs in history.runs.values() for run in runs[:-1])
    totals = {
        "jobs acknowledged": len(acknowledged),
        "enqueues left in doubt": sum(len(tokens) for _, _, tokens in history.noted["in doubt"]),
        "runs": sum(map(len, history.runs.values())),
        "repeats after a lost process": repeats,
        "batches": len(history.noted["batch"]),
        "faults": len(history.faults),
    }
    for name, count in totals.items():
        print(f"{name:34}{count:>9,}")
