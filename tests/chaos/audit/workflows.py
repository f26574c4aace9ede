"""Steps, sleeps, signals, children, dependencies, `once` and cursors."""

from collections import Counter, defaultdict

from tests.chaos.app.workflows import CHILDREN, ITEMS, LAST, SLEEP


def steps_saved_twice(history, evidence):
    """It gave two answers, or its work was done again once it had given one. A process that has
    lost its claim may do the work, but can save nothing.
    """
    for runs in history.jobs_of("stepping", "listening"):
        first = {}
        for at, name, value in sorted(_deeds(runs, "gave"), key=lambda deed: deed[0]):
            if first.setdefault(name, (at, value))[1] != value:
                yield f"step {name!r} of job {runs[0].job_id} gave {first[name][1]}, then {value}"
        for run in runs:
            for at, name in run.did("worked"):
                if name in first and first[name][0] < at < run.lost_at:
                    yield f"step {name!r} of job {run.job_id} ran again at {at}"


def short_sleeps(history, evidence):
    for runs in history.jobs_of("stepping"):
        began = min((at for at, *_ in _deeds(runs, "gave")), default=0)
        for (at,) in _deeds(runs, "woke"):
            if at - began < SLEEP:
                yield f"job {runs[0].job_id} slept for {at - began:.3f} s"


def signals_not_exactly_once(history, evidence):
    """One that was acknowledged comes once, one in doubt at most once, and any other never."""
    allowed = {"acknowledged": (1,), "in doubt": (0, 1), "refused": (0,)}
    fates = defaultdict(dict)
    for _, _, key, value, fate in history.noted["signal"]:
        fates[key][value] = fate
    for runs in history.jobs_of("listening"):
        sent = fates[runs[0].token]
        received = Counter({name: value for _, name, value in _deeds(runs, "gave")}.values())
        for value in {*sent, *received} - {None, LAST}:
            if received[value] not in allowed[fate := sent.get(value, "refused")]:
                yield f"job {runs[0].job_id} got {value}, {fate}, {received[value]} times"


def children_not_exactly_once(history, evidence):
    made = Counter(tuple(runs[0].key) for runs in history.jobs_of("child"))
    for runs in history.jobs_of("parent"):
        counts = [made[runs[0].token, number] for number in range(CHILDREN + 1)]
        if set(counts) != {1}:
            yield f"job {runs[0].job_id} made its children {counts} times"


def dependents_too_early(history, evidence):
    """Started before a prerequisite had finished, or though one was cancelled."""
    for _, _, job_id, prerequisites in history.noted["graph"]:
        for run in history.runs.get(job_id, ())[:1]:
            for other in prerequisites:
                runs = history.runs.get(other, ())
                if not any(each.ending == "returned" and each.end <= run.start for each in runs):
                    yield f"job {job_id} did not wait for job {other}"
    yield from (str(runs[0]) for runs in history.jobs_of("forsaken"))


def writes_not_exactly_once(history, evidence):
    """Those made under `step.once`."""
    for runs in history.jobs_of("paying"):
        if (count := evidence.payments[runs[0].job_id]) != 1:
            yield f"job {runs[0].job_id} paid {count} times"


def misplaced_cursors(history, evidence):
    """It went back behind a place that had been saved, or an item was left out."""
    for runs in history.jobs_of("scanning"):
        saves = _deeds(runs, "saved")
        for run in runs:
            saved = max((place for at, place in saves if at < run.start), default=0)
            for _, place in run.did("resumed"):
                if place < saved and not run.is_belated:
                    yield f"job {run.job_id} went back from {saved} to {place}"
        if left_out := set(range(ITEMS)) - {item for _, item in _deeds(runs, "scanned")}:
            yield f"job {runs[0].job_id} left out {left_out}"


COLUMNS = [
    steps_saved_twice,
    short_sleeps,
    signals_not_exactly_once,
    children_not_exactly_once,
    dependents_too_early,
    writes_not_exactly_once,
    misplaced_cursors,
]


def _deeds(runs, kind):
    return [deed for run in runs for deed in run.did(kind)]
