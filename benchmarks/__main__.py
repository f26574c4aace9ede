"""The command line."""

import asyncio
import os
import platform
import signal
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import click

from aioqueue import ConfigError
from benchmarks import selection, server
from benchmarks.report import files, markdown
from benchmarks.runner import Entry, run_all
from benchmarks.scenario import PATIENCE, Scenario
from benchmarks.systems.installation import NotInstalled, installed_version
from benchmarks.systems.roster import SYSTEMS
from benchmarks.wide.catalog import STEADY

OUTPUT = Path(__file__).with_name("output")
POSITIVE = click.FloatRange(0, min_open=True)
QUICK_SCALE = 0.1


def _names(context: click.Context, option: click.Parameter, value: str) -> list[str]:
    return value.split(",") if value else []


@click.command(context_settings={"show_default": True})
@click.option(
    "--only",
    default="comparison,workflows",
    metavar="NAME,..",
    callback=_names,
    help=f"Scenarios, patterns such as 'drain*', or the groups {', '.join(selection.GROUPS)}.",
)
@click.option("--skip", default="", metavar="NAME,..", callback=_names, help="To leave out.")
@click.option("--systems", default=",".join(SYSTEMS), metavar="NAME,..", callback=_names)
@click.option("--rounds", type=click.IntRange(1), help="Instead of each scenario's own 1 or 3.")
@click.option("--scale", type=POSITIVE, help="Multiplies each scenario's size.")
@click.option("--quick", is_flag=True, help=f"A smoke test: --rounds 1 --scale {QUICK_SCALE}.")
@click.option(
    "--patience",
    type=POSITIVE,
    default=PATIENCE,
    help="Seconds for which the fairness and scale groups watch a worker that may stall.",
)
@click.option("--duration", type=click.IntRange(10), help="Seconds for the steady scenario.")
@click.option("--list", "lists", is_flag=True, help="Name the scenarios and exit.")
def main(
    only: list[str],
    skip: list[str],
    systems: list[str],
    rounds: int | None,
    scale: float | None,
    quick: bool,
    patience: float,
    duration: int | None,
    lists: bool,
) -> None:
    """Measures this checkout's aioqueue, its last release and its peers on a new PostgreSQL.

    Exits with 1 if any trial failed. After Ctrl-C, it reports the trials that had ended.
    """
    if lists:
        click.echo(selection.listing())
        return
    if unknown := set(systems) - set(SYSTEMS):
        raise click.BadParameter(f"{', '.join(unknown)} is not one of {', '.join(SYSTEMS)}")
    rounds = rounds or (1 if quick else None)
    scale = scale or (QUICK_SCALE if quick else 1)
    scenarios = [_adjust(each, rounds, patience, duration) for each in selection.select(only, skip)]
    entries = [
        Entry(scenario, system, scenario.size_for(system, scale), scenario.skips.get(system))
        for scenario in scenarios
        for system in scenario.systems
        if system in systems
    ]
    if not entries:
        raise click.UsageError("None of those systems takes part in those scenarios.")

    setting = _describe_machine() | _check_systems(entries)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or the server would be left running
    interrupted = False
    try:
        with server.postgres() as port:
            setting["PostgreSQL"] = asyncio.run(server.describe(port))
            asyncio.run(run_all(entries, port))
    except ConfigError as error:
        raise click.ClickException(str(error)) from None
    except KeyboardInterrupt:
        interrupted = True

    folder = OUTPUT / f"{datetime.now():%Y-%m-%d-%H%M%S}"
    files.write(entries, setting, folder)
    click.echo(markdown.brief(entries))
    click.echo(f"Written to {folder}", err=True)
    sys.exit(interrupted or any(entry.error for entry in entries))


def _adjust(
    scenario: Scenario, rounds: int | None, patience: float, duration: int | None
) -> Scenario:
    if scenario is STEADY and duration:
        scenario = replace(scenario, size=duration, shrinks=False)
    return replace(scenario, rounds=rounds or scenario.rounds, patience=patience)


def _describe_machine() -> dict[str, str]:
    return {
        "Machine": f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}",
        "Python": f"{platform.python_version()} on uvloop",
    }


def _check_systems(entries: list[Entry]) -> dict[str, str]:
    """Gives each system's version, and skips the entries of one that is not installed."""
    versions = {}
    for name in dict.fromkeys(entry.system for entry in entries):
        try:
            versions[name] = installed_version(SYSTEMS[name])
        except NotInstalled as reason:
            versions[name] = f"**not installed**: {reason}"
            for entry in entries:
                if entry.system == name:
                    entry.skipped = "is not installed"
        click.echo(f"{name}: {versions[name]}", err=True)
    return versions


if __name__ == "__main__":
    main()
