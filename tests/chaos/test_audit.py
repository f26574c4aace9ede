"""Each column reports a breach of its kind in a made-up ledger, and nothing in a sound one."""

import json
from collections import Counter

import pytest

from tests.chaos import measures
from tests.chaos.audit import COLUMNS
from tests.chaos.evidence import Evidence
from tests.chaos.faults import Fault
from tests.chaos.history import History


def ran(job_id, task, start, end=None, *deeds, token=None, key=None, attempt=1, pid=1, **ending):
    """Each deed is (time, kind, *fields)."""
    entries = [(start, "start", job_id, task, token, key, attempt, pid)]
    entries += [(at, "did", job_id, *deed) for at, *deed in deeds]
    if how := ending.get("ending", "returned"):
        entries.append((end or start, "end", job_id, how))
    if ending.get("is_written", True):
        entries.append((end or start, "written", job_id))
    return [(pid, *entry) for entry in entries]


def raised(*about, **more):
    return ran(*about, ending="ValueError", **more)


def died(*about, **more):
    return ran(*about, ending=None, is_written=False, **more)


def noted(*entry, pid=1, at=0):
    return [(pid, at, *entry)]


def history_of(entries, directory, evidence):
    for pid, *entry in entries:
        with (directory / f"{pid}.ledger").open("a") as file:
            print(json.dumps(entry), file=file)
    return History(directory, evidence)


def breached(entries, directory, **evidence):
    states = dict.fromkeys([1, 2], ("plain", "finished"))
    evidence = Evidence(**{"calm_at": 1, "states": states, **evidence})
    history = history_of([*TICKS, *entries], directory, evidence)
    return [column.__name__ for column in COLUMNS if list(column(history, evidence))]


def heard(*values):
    deeds = [(1, "gave", f"wait {n}", value) for n, value in enumerate(values)]
    return ran(1, "listening", 1, 1, *deeds, token=7)


def scanned(start, place, items):
    deeds = [deed for n in items for deed in [(start, "scanned", n), (start, "saved", n + 1)]]
    return raised(1, "scanning", start, start, (start, "resumed", place), *deeds)


def children(*numbers):
    made = [ran(10 + n, "child", 1, key=[7, number]) for n, number in enumerate(numbers)]
    return sum(made, ran(1, "parent", 1, token=7))


def poisoned_twice(*attempts):
    first, second, third = attempts
    entries = noted("poisoned", 9, pid=2, at=2) + noted("poisoned", 9, pid=3, at=4)
    entries += died(1, "slow", 1, attempt=first, pid=2) + died(1, "slow", 3, attempt=second, pid=3)
    return entries + ran(1, "slow", 5, attempt=third)


TICKS = ran(100, "tick", 1, key=["cron", 1]) + ran(101, "tick", 1, key=["interval", 1])
ACKNOWLEDGED = noted("acknowledged", [[7, 1, False]])
BATCH = ran(1, "plain", 1) + noted("batch", 7, [1], False)
FINISH = ran(2, "callback", 2, key=[7, "finish"])
STEP_SAVED = raised(1, "stepping", 1, 1, (1, "worked", "a"), (1, "gave", "a", 5))
HOLDS_ON = ran(1, "holding", 1, 20, key=0, is_written=False) + ran(
    2, "holding", 15, 16, key=0, pid=2
)
FAILED = {"states": {1: ("failing", "failed")}}
EXPIRED = {"states": {1: ("expiring", "discarded")}}
KILLED = {"faults": [Fault("kill", 1, 2, 2)]}

# Each is a ledger, or a ledger and evidence. Under None are those with nothing wrong.
CASES = {
    "lost_jobs": [
        ACKNOWLEDGED,
        ACKNOWLEDGED + ran(1, "plain", 1, token=8),
        (ACKNOWLEDGED + ran(1, "plain", 1, token=7), {"states": {}}),
    ],
    "stranded_jobs": [
        ([], {"states": {1: ("listening", "suspended")}}),
        ([], {"states": {1: ("plain", "failed")}}),
    ],
    "unexplained_repeats": [
        ran(1, "plain", 1) + ran(1, "plain", 2),
        ran(1, "plain", 1, token=7) + ran(2, "plain", 2, token=7),
        (ran("token 7", "chunked", 1) + ran(1, "chunked", 2), {"chunked_jobs": {"token 7": 1}}),
    ],
    "phantom_jobs": [noted("refused", [7]) + ran(1, "plain", 1, token=7)],
    "wrong_results": [
        noted("result", 1, 21, 20),
        raised(1, "parent", 0, 0, (0, "got", [7], [8]), token=7) + children(0, 1, 2, 3),
    ],
    "limit_overruns": [
        ran(1, "lingering", 1, 3, key=0) + ran(2, "lingering", 2, 4, key=0),
        (HOLDS_ON, {"faults": [Fault("cut_off", 1, 2, 16)]}),
    ],
    "rate_overruns": [[each for n in range(6) for each in ran(n, "rated", n / 6, key=0)]],
    "jobs_out_of_order": [
        noted("acknowledged", [[7, 1, False], [8, 2, False]])
        + ran(1, "ordered", 2, token=7, key=0)
        + ran(2, "ordered", 1, token=8, key=0)
    ],
    "leaked_slots": [([], {"slots": [(1, "limit/a")]})],
    "missed_or_doubled_ticks": [
        ran(1, "tick", 1, key=["cron", 1]),
        ran(1, "tick", 3, key=["cron", 3]),
    ],
    "batch_callbacks_not_exactly_once": [
        BATCH + FINISH,
        BATCH + FINISH + ran(3, "callback", 0.5, key=[7, "success"]),
    ],
    "steps_saved_twice": [
        STEP_SAVED + ran(1, "stepping", 2, 2, (2, "gave", "a", 6)),
        STEP_SAVED + ran(1, "stepping", 2, 2, (2, "worked", "a"), (2, "gave", "a", 5)),
    ],
    "short_sleeps": [STEP_SAVED + ran(1, "stepping", 1.2, 1.2, (1.2, "woke"))],
    "signals_not_exactly_once": [
        noted("signal", 7, 8, "acknowledged") + heard(None),
        noted("signal", 7, 8, "in doubt") + heard(8, 8),
        noted("signal", 7, 8, "refused") + heard(8),
        noted("signal", 6, 8, "acknowledged") + heard(8),
    ],
    "children_not_exactly_once": [children(0, 1, 2), children(0, 1, 1, 2, 3)],
    "dependents_too_early": [
        noted("graph", 2, [1]) + ran(1, "plain", 1, 3) + ran(2, "dependent", 2),
        noted("graph", 2, [1]) + raised(1, "plain", 1) + ran(2, "dependent", 2),
        ran(1, "forsaken", 1),
    ],
    "writes_not_exactly_once": [
        ran(1, "paying", 1),
        (ran(1, "paying", 1), {"payments": Counter([1, 1])}),
    ],
    "misplaced_cursors": [
        scanned(1, 0, range(3)) + scanned(2, 2, range(2, 6)),
        scanned(1, 0, range(3)) + scanned(2, 4, range(4, 6)),
    ],
    "oversized_chunks": [noted("chunk", 11)],
    "surviving_children": [
        (died(1, "stuck", 1, None, (4, "spun")) + ran(1, "stuck", 3, pid=2), KILLED),
        ran(1, "stuck", 1, 2, (4, "spun"), ending=None) + ran(1, "stuck", 3, pid=2),
    ],
    "failure_handlers_not_exactly_once": [
        ([], FAILED),
        (ran(2, "handler", 1, key=1) + ran(3, "handler", 1, key=1), FAILED),
        ran(2, "handler", 1, key=1),
    ],
    "wrong_expiries": [
        (ran(1, "expiring", 1), {"waits": {1: 2}}),
        ([], {"waits": {1: 0.2}, **EXPIRED}),
        (ran(1, "expiring", 1), {"waits": {1: 2}, **EXPIRED}),
    ],
    "wrong_context_or_secrets": [
        ran(1, "flaky", 1, 1, (1, "carried", None, 7)),
        ([], {"bare_secrets": [1]}),
    ],
    "slow_recoveries": [(died(1, "slow", 1) + ran(1, "slow", 18, pid=2), KILLED)],
    "attempts_lost_to_poison": [poisoned_twice(1, 2, 3)],
    "deadlocks": [([], {"server_log": "ERROR:  deadlock detected"})],
    "internal_errors": [
        noted("internal error", "worker", "KeyError()"),
        ([], {"exits": [("worker-1", 2, 1)], **KILLED}),
    ],
    None: [
        STEP_SAVED + ran(1, "stepping", 2, 2, (2, "gave", "a", 5), (2, "woke")),
        noted("signal", 7, 8, "acknowledged") + noted("signal", 7, 9, "in doubt") + heard(None, 8),
        children(0, 1, 2, 3),
        scanned(1, 0, range(3)) + scanned(2, 3, range(3, 6)),
        poisoned_twice(1, 2, 2),
        (
            ran(1, "slow", 1, ending="CancelledError", is_written=False)
            + ran(1, "slow", 18, pid=2),
            KILLED,
        ),
        (HOLDS_ON, {"faults": [Fault("sleep", 1, 2, 16)]}),
        (ran(2, "handler", 1, key=1), FAILED),
        (
            died(1, "slow", 1) + ran(1, "slow", 18, pid=2),
            {"faults": [Fault("kill", 1, 2, 2), Fault("crash", None, 5, 9)]},
        ),
    ],
}


@pytest.mark.parametrize(
    ("column", "case"), [(column, case) for column, cases in CASES.items() for case in cases]
)
def test_a_breach_shows_in_its_column_alone(tmp_path, column, case):
    entries, evidence = case if isinstance(case, tuple) else (case, {})
    assert breached(entries, tmp_path, **evidence) == [column] * bool(column)


def test_every_column_has_a_case():
    assert {column.__name__ for column in COLUMNS} == CASES.keys() - {None}


@pytest.mark.parametrize(
    ("fault", "is_written", "is_excused"),
    [
        (Fault("kill", 1, 2, 2), False, True),
        (Fault("kill", 1, 2, 2), True, False),
        (Fault("kill", 2, 2, 2), False, False),
        (Fault("kill", 1, 9, 9), False, False),
        (Fault("freeze", 1, 2, 4), False, False),
        (Fault("freeze", 1, 2, 4, is_pooled=True), False, True),
    ],
)
def test_only_the_loss_of_its_process_excuses_a_repeat(tmp_path, fault, is_written, is_excused):
    entries = ran(1, "plain", 1, is_written=is_written) + ran(1, "plain", 3)
    assert breached(entries, tmp_path, faults=[fault]) == ["unexplained_repeats"] * (not is_excused)


@pytest.mark.parametrize(("start", "is_excused"), [(14.001, True), (16, False)])
def test_a_start_on_waking_is_put_down_to_that_sleep_not_to_a_later_fault(
    tmp_path, start, is_excused
):
    faults = [Fault("sleep", 1, 0, 14), Fault("stop", 1, 17, 18)]
    entries = ran(1, "plain", 11, pid=2) + ran(1, "plain", start, is_written=False)
    assert breached(entries, tmp_path, faults=faults) == ["unexplained_repeats"] * (not is_excused)


def test_a_leak_is_not_flat(tmp_path):
    readings = [(1, n, "gauges", 50 * 2**20, 10 + n, 15) for n in range(100)]
    trends = measures.trends(history_of(readings, tmp_path, Evidence()), {1: "worker"})
    assert [trend.gauge for trend in trends if not trend.is_flat] == ["tasks"]
