"""Each column reports a breach of its kind in a made-up ledger, and nothing in a sound one."""

import json

import pytest

from tests.chaos import audit, measures
from tests.chaos.faults import Fault
from tests.chaos.history import History
from tests.chaos.run import Evidence


def ran(job_id, task, start, end=None, *, token=None, key=None, is_written=True):
    entries = [
        (start, "start", job_id, task, token, key),
        (end or start, "end", job_id, "returned"),
    ]
    return [*entries, (end or start, "written", job_id)] if is_written else entries


def history_of(entries, directory, faults=()):
    (directory / "1.ledger").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return History(directory, faults)


def breached(entries, directory, faults=(), **evidence):
    history = history_of([*TICKS, *entries], directory, faults)
    states = dict.fromkeys([1, 2], ("plain", "finished"))
    evidence = Evidence(**{"calm_at": 1, "states": states, **evidence})
    return [column for column in audit.COLUMNS if list(column(history, evidence))]


TICKS = ran(100, "tick", 1, key=["cron", 1]) + ran(101, "tick", 1, key=["interval", 1])
ACKNOWLEDGED = [(0, "acknowledged", [[7, 1, False]])]
BATCH = [*ran(1, "plain", 1), (0, "batch", 7, [1], False)]
FINISH = ran(2, "callback", 2, key=[7, "finish"])
BREACHES = [
    (audit.lost_jobs, ACKNOWLEDGED),
    (audit.lost_jobs, ACKNOWLEDGED + ran(1, "plain", 1, token=8)),
    (audit.unexplained_repeats, ran(1, "plain", 1) + ran(1, "plain", 2)),
    (audit.unexplained_repeats, ran(1, "plain", 1, token=7) + ran(2, "plain", 2, token=7)),
    (audit.phantom_jobs, [(0, "refused", [7]), *ran(1, "plain", 1, token=7)]),
    (audit.wrong_results, [(0, "result", 1, 21, 20)]),
    (audit.limit_overruns, ran(1, "lingering", 1, 3, key=0) + ran(2, "lingering", 2, 4, key=0)),
    (audit.rate_overruns, [each for n in range(6) for each in ran(n, "rated", n / 6, key=0)]),
    (
        audit.jobs_out_of_order,
        [
            (0, "acknowledged", [[7, 1, False], [8, 2, False]]),
            *ran(1, "ordered", 2, token=7, key=0),
            *ran(2, "ordered", 1, token=8, key=0),
        ],
    ),
    (audit.missed_or_doubled_ticks, ran(1, "tick", 1, key=["cron", 1])),
    (audit.missed_or_doubled_ticks, ran(1, "tick", 3, key=["cron", 3])),
    (audit.batch_callbacks_not_exactly_once, BATCH + FINISH),
    (
        audit.batch_callbacks_not_exactly_once,
        BATCH + FINISH + ran(3, "callback", 0.5, key=[7, "success"]),
    ),
    (audit.internal_errors, [(0, "internal error", "worker", "KeyError()")]),
]


@pytest.mark.parametrize(("column", "entries"), BREACHES)
def test_a_breach_shows_in_its_column_alone(tmp_path, column, entries):
    assert breached(entries, tmp_path) == [column]


def test_a_deadlock_is_read_from_the_servers_log(tmp_path):
    assert breached([], tmp_path, server_log="ERROR:  deadlock detected") == [audit.deadlocks]


def test_a_slot_that_is_held_at_the_end_has_leaked(tmp_path):
    assert breached([], tmp_path, slots=[(1, "limit/a")]) == [audit.leaked_slots]


@pytest.mark.parametrize(
    ("fault", "is_written", "is_excused"),
    [
        (Fault("kill", 1, 2, 2), False, True),
        (Fault("kill", 1, 2, 2), True, False),
        (Fault("kill", 2, 2, 2), False, False),
        (Fault("kill", 1, 9, 9), False, False),
        (Fault("freeze", 1, 2, 4), False, False),
    ],
)
def test_only_the_loss_of_its_process_excuses_a_repeat(tmp_path, fault, is_written, is_excused):
    entries = ran(1, "plain", 1, is_written=is_written) + ran(1, "plain", 3)
    assert breached(entries, tmp_path, [fault]) == [audit.unexplained_repeats] * (not is_excused)


@pytest.mark.parametrize(("start", "is_excused"), [(14.001, True), (16, False)])
def test_a_start_on_waking_is_put_down_to_that_sleep_not_to_a_later_fault(
    tmp_path, start, is_excused
):
    faults = [Fault("sleep", 1, 0, 14), Fault("stop", 1, 17, 18)]
    (tmp_path / "2.ledger").write_text(
        "".join(json.dumps(each) + "\n" for each in ran(1, "plain", 11))
    )
    breaches = breached(ran(1, "plain", start, is_written=False), tmp_path, faults)
    assert breaches == ([] if is_excused else [audit.unexplained_repeats])


def test_a_leak_is_not_flat(tmp_path):
    readings = [(n, "gauges", 50 * 2**20, 10 + n, 15) for n in range(100)]
    trends = measures.trends(history_of(readings, tmp_path), {1: "worker"})
    assert [trend.gauge for trend in trends if not trend.is_flat] == ["tasks"]
