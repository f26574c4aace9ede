"""Crashes cost no more than they must, and nothing breaks but what was broken on purpose."""

from tests.chaos import measures
from tests.chaos.faults import KILLS_A_PROCESS


def slow_recoveries(history, evidence):
    for fault, seconds in measures.kill_recoveries(history):
        if seconds > evidence.recovery_limit:
            yield f"{seconds:.1f} s of uptime after {fault}"


def attempts_lost_to_poison(history, evidence):
    """A job used a second attempt on dying with the same poison job twice in a row."""
    for runs in history.runs.values():
        for first, second, third in zip(runs, runs[1:], runs[2:], strict=False):
            culprits = {run.voided_by and run.voided_by.culprit for run in (first, second)}
            is_victim = len(culprits) == 1 and not culprits & {None, first.job_id}
            # A chunk's jobs all note the attempt of its first.
            attempts = () if first.task == "chunked" else (first.attempt, second.attempt)
            if is_victim and attempts == (1, 2) and third.attempt > 2:
                yield f"{first} and then {second}"


def deadlocks(history, evidence):
    """From the server's log, since a crash resets its counter."""
    return (line for line in evidence.server_log.splitlines() if "deadlock detected" in line)


def internal_errors(history, evidence):
    yield from (f"{source}: {error}" for _, _, source, error in history.noted["internal error"])
    yield from evidence.mishaps
    ended = {fault.pid for fault in history.faults if fault.kind in (*KILLS_A_PROCESS, "stop")}
    for name, pid, status in evidence.exits:
        if pid not in ended:
            yield f"{name} exited with status {status}"


COLUMNS = [slow_recoveries, attempts_lost_to_poison, deadlocks, internal_errors]
