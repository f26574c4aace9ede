"""When a claim sweeps from the head, and when it resumes."""

from types import SimpleNamespace

import pytest

from aioqueue import Worker
from aioqueue._core import clock
from aioqueue._runtime.worker.cursor import Cursor

MARKS = '[{"scan": 1, "priority": 0, "job_id": 500}]'


@pytest.fixture
def share_of_sweeps(monkeypatch):
    """Of 1,000 claims that follow each other, given what each kind of search costs."""
    cursor, time = Cursor(Worker().ranges), SimpleNamespace(now=0.0)
    monkeypatch.setattr(clock, "monotonic", lambda: time.now)

    def share_of_sweeps(sweeping, resuming):
        sweeps = 0
        for _ in range(1000):
            sent_at, scans = time.now, cursor.scans(time.now)
            is_sweep = not any(scan.after_id for scan in scans)
            cost = sweeping if is_sweep else resuming
            sweeps, time.now = sweeps + is_sweep, time.now + cost + 0.001
            marks = MARKS if is_sweep else "[]"
            cursor.advance(scans, sent_at, SimpleNamespace(search_seconds=cost, marks=marks))
        return sweeps / 1000

    return share_of_sweeps


def test_claims_sweep_while_resuming_would_save_nothing(share_of_sweeps):
    assert share_of_sweeps(sweeping=0.001, resuming=0.0015) > 0.8


def test_claims_resume_once_sweeps_are_costly(share_of_sweeps):
    assert 0 < share_of_sweeps(sweeping=0.01, resuming=0.001) < 0.02


def test_a_spell_of_slow_searches_is_forgotten(share_of_sweeps):
    share_of_sweeps(sweeping=0.05, resuming=0.1)
    assert share_of_sweeps(sweeping=0.01, resuming=0.001) < 0.2
