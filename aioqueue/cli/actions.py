"""The commands that change jobs: `retry`, `discard` and `cancel`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from aioqueue._api.filters import Filter, in_words, terms_of
from aioqueue._core.errors import JobStateError
from aioqueue._core.formats import counted
from aioqueue._core.manual import Effect, Seen
from aioqueue._core.records import ELIGIBLE_STATES, JobState
from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import run_as_operator

if TYPE_CHECKING:
    from aioqueue._api.admin.admin import Admin

_DONE = {"retry": "retried", "discard": "discarded", "cancel": "cancelled"}
_LONG = 1000
"""Up to this many jobs take one transaction, so there is no progress to show."""


def _command(action: str, help: str, *, everything: str, destroys: bool) -> click.Command:
    @click.command(action, help=f"{help}\n\nGive their ids, a filter, or --all.")
    @click.argument("ids", metavar="[ID]...", nargs=-1, type=options.ID)
    @click.option("--all", "takes_all", is_flag=True, help=everything)
    @options.filters(exact=True)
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
        from_step: str | None = None,
    ) -> int:
        if from_step is not None and len(ids) != 1:
            raise click.UsageError("To retry from a step, give the id of one job.")
        if bool(ids) == bool(terms_of(filter) or takes_all):
            raise click.UsageError("Give either ids, or a filter such as --queue, or --all.")
        asks = destroys and not yes
        if asks:
            output.require_terminal(action)
        effect, skipped = run_as_operator(
            target,
            lambda admin: (
                _by_id(admin, action, sorted(set(ids)), asks, from_step)
                if ids
                else _by_filter(admin, action, filter, asks)
            ),
        )
        if as_json:
            running = {"still_running": effect.still_running} if action == "cancel" else {}
            output.print_json({_DONE[action]: effect.changed, **running, "skipped": skipped})
        else:
            for job_id, state in skipped.items():
                reason = f"is {state}, so it was not {_DONE[action]}" if state else "does not exist"
                output.say(f"Job {job_id} {reason}.", err=True)
            _report(action, effect)
        return 1 if skipped else 0

    return command


retry = _command(
    "retry",
    "Give failed jobs a fresh set of attempts.",
    everything="Every failed job.",
    destroys=False,
)
click.option("--from-step", metavar="NAME", help="Forget this step and the later ones.")(retry)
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
Outcome = tuple[Effect, Skipped]


async def _by_id(
    admin: Admin, action: str, ids: list[int], asks: bool, from_step: str | None
) -> Outcome:
    ids, skipped = await _qualifying(admin, action, ids)
    if asks and ids:
        output.confirm(f"{action.capitalize()} {counted(len(ids), 'job')}?")
        ids, moved_on = await _qualifying(admin, action, ids)  # the answer may have taken long
        skipped |= moved_on
    if not ids:
        return Effect(), skipped
    with _progress(action, len(ids)) as advance:
        seen = Seen(ELIGIBLE_STATES[action])
        return await admin.apply(action, ids, seen, advance, from_step), skipped


async def _qualifying(admin: Admin, action: str, ids: list[int]) -> tuple[list[int], Skipped]:
    states = {job.id: job.state for job in await admin.survey.jobs(ids)}
    eligible = ELIGIBLE_STATES[action]
    skipped = {each: states.get(each) for each in ids if states.get(each) not in eligible}
    return [each for each in ids if each not in skipped], skipped


async def _by_filter(admin: Admin, action: str, filter: Filter, asks: bool) -> Outcome:
    """Takes the very jobs that it counted, whatever happens while the question is open."""
    states = ELIGIBLE_STATES[action]
    if state := filter.get("state", None if action == "cancel" else JobState.FAILED):
        if state not in states:
            raise JobStateError(f"Only {', '.join(states)} jobs can be {_DONE[action]}")
        states = (JobState(state),)
    ids: set[int] = set()
    for each in states:
        in_state: Filter = {**filter, "state": each}
        async for matches in admin.survey.scan(**in_state):
            ids.update(matches.ids)
    if not ids:
        return Effect(), {}
    # A failed job that is retried meanwhile and fails again is not the failure that was counted.
    seen = Seen(states, await admin.survey.now() if state == JobState.FAILED else None)
    if asks:
        jobs = counted(len(ids), f"{state or 'waiting or running'} job")
        output.confirm(f"{action.capitalize()} {jobs} {in_words(filter)}?")
    with _progress(action, len(ids)) as advance:
        return await admin.apply(action, ids, seen, advance), {}


def _report(action: str, effect: Effect) -> None:
    ended = effect.changed - effect.still_running
    if ended or not effect.still_running:
        output.say(f"{_DONE[action].capitalize()} {counted(ended, 'job')}.")
    if effect.still_running:
        output.say(
            f"Asked {counted(effect.still_running, 'running job')} to stop. "
            "A thread runs on until it returns."
        )


@contextmanager
def _progress(action: str, total: int) -> Iterator[Callable[[int], None] | None]:
    if total <= _LONG or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar = progress.add_task(_DONE[action].capitalize(), total=total)
        yield lambda changed: progress.advance(bar, changed)
