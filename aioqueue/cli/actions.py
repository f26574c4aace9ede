"""The commands that change jobs: `retry`, `discard` and `cancel`."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from rich.console import Console

from aioqueue._api.app import AioQueue
from aioqueue._api.filters import Filter
from aioqueue._core.errors import JobStateError
from aioqueue._core.records import ELIGIBLE_STATES, JobState
from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import run_connected

_DONE = {"retry": "retried", "discard": "discarded", "cancel": "cancelled"}
_LONG = 1000
"""Up to this many jobs take one transaction, so there is no progress to show."""


def _command(action: str, help: str, *, everything: str, destroys: bool) -> click.Command:
    @click.command(action, help=f"{help}\n\nGive their ids, a filter, or --all.")
    @click.argument("ids", metavar="[ID]...", nargs=-1, type=options.ID)
    @click.option("--all", "takes_all", is_flag=True, help=everything)
    @options.filters
    @click.option("--yes", "-y", is_flag=True, hidden=not destroys, help="Do not ask first.")
    @options.as_json
    @options.database
    def command(
        target: Target,
        ids: tuple[int, ...],
        takes_all: bool,
        filter: Filter,
        yes: bool,
        as_json: bool,
    ) -> int:
        if bool(ids) == bool(filter or takes_all):
            raise click.UsageError("Give either ids, or a filter such as --queue, or --all.")
        asks = destroys and not yes
        if asks and not sys.stdin.isatty():
            raise click.ClickException(f"There is no terminal to ask on. To {action}, add --yes.")
        changed, skipped = run_connected(
            target,
            lambda jobs: (
                _by_id(jobs, action, sorted(set(ids)), asks)
                if ids
                else _by_filter(jobs, action, filter, asks)
            ),
        )
        if as_json:
            output.print_json({_DONE[action]: changed, "skipped": skipped})
        else:
            for job_id, state in skipped.items():
                reason = f"is {state}, so it was not {_DONE[action]}" if state else "does not exist"
                output.say(f"Job {job_id} {reason}.", err=True)
            output.say(f"{_DONE[action].capitalize()} {output.counted(changed, 'job')}.")
        return 1 if skipped else 0

    return command


retry = _command(
    "retry",
    "Give failed jobs a fresh set of attempts.",
    everything="Every failed job.",
    destroys=False,
)
discard = _command(
    "discard",
    "Give up on failed or waiting jobs.",
    everything="Every failed job. Waiting ones need --state or their ids.",
    destroys=True,
)
cancel = _command(
    "cancel",
    "Cancel waiting jobs, and interrupt running ones.",
    everything="Every waiting or running job.",
    destroys=True,
)

Skipped = dict[int, JobState | None]
"""The states of the jobs that were named but do not qualify. None if there is no such job."""
Outcome = tuple[int, Skipped]


async def _by_id(jobs: AioQueue, action: str, ids: list[int], asks: bool) -> Outcome:
    ids, skipped = await _qualifying(jobs, action, ids)
    if asks and ids:
        _confirm(f"{action.capitalize()} {output.counted(len(ids), 'job')}?")
        ids, moved_on = await _qualifying(jobs, action, ids)  # the answer may have taken long
        skipped |= moved_on
    with _progress(action, len(ids)) as advance:
        return await getattr(jobs.admin, action)(ids, on_progress=advance), skipped


async def _qualifying(jobs: AioQueue, action: str, ids: list[int]) -> tuple[list[int], Skipped]:
    states = {job.id: job.state for job in await jobs.admin.survey.jobs(ids)}
    eligible = ELIGIBLE_STATES[action]
    skipped = {each: states.get(each) for each in ids if states.get(each) not in eligible}
    return [each for each in ids if each not in skipped], skipped


async def _by_filter(jobs: AioQueue, action: str, filter: Filter, asks: bool) -> Outcome:
    states = ELIGIBLE_STATES[action]
    if state := filter.get("state", None if action == "cancel" else JobState.FAILED):
        if state not in states:
            raise JobStateError(f"Only {', '.join(states)} jobs can be {_DONE[action]}")
        states = (JobState(state),)
    # Jobs that arrive while the question waits for its answer are not part of it.
    now = await jobs.admin.survey.now()
    terms: Filter = {**filter, "until": min(filter.get("until") or now, now)}
    total = 0
    for each in states:
        terms["state"] = each
        total += await jobs.admin.count(**terms)
    if not total:
        return 0, {}
    if asks:
        kind = state or "waiting or running"
        _confirm(f"{action.capitalize()} {output.counted(total, f'{kind} job')}?")
    terms["state"] = state
    with _progress(action, total) as advance:
        return await getattr(jobs.admin, action)(on_progress=advance, **terms), {}


def _confirm(question: str) -> None:
    # The handler of asyncio.run would only cancel the task, which is blocked on this prompt.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        click.confirm(question, abort=True, err=True)
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def _progress(action: str, total: int) -> Iterator[Callable[[int], None] | None]:
    if total <= _LONG or not sys.stderr.isatty():
        yield None
        return
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar = progress.add_task(_DONE[action].capitalize(), total=total)
        yield lambda changed: progress.advance(bar, changed)
