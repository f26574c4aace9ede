"""The command line."""

import asyncio
import os
import platform
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import click

from aioqueue import ConfigError
from aioqueue._store.connection.cluster import program_directory
from benchmarks import selection
from benchmarks.report import files
from benchmarks.runner import Entry, run_all
from benchmarks.scenario import Scenario
from benchmarks.server import SETTINGS, postgres
from benchmarks.systems.installation import NotInstalled, installed_version
from benchmarks.systems.roster import SYSTEMS
from benchmarks.wide.catalog import STEADY

OUTPUT = Path(__file__).with_name("output")


@click.command()
@click.option("--quick", is_flag=True, help="One round at a tenth of the size: a smoke test.")
@click.option(
    "--only",
    default="comparison",
    show_default=True,
    metavar="NAME,..",
    help="Scenarios, patterns such as 'drain*', or the groups comparison and wide.",
)
@click.option("--systems", default=",".join(SYSTEMS), show_default=True, metavar="NAME,..")
@click.option("--rounds", type=click.IntRange(1), help="Instead of each scenario's own 1 or 3.")
@click.option("--duration", type=click.IntRange(10), help="Seconds for the steady scenario.")
@click.option("--list", "lists", is_flag=True, help="Name the scenarios and exit.")
def main(
    quick: bool, only: str, systems: str, rounds: int | None, duration: int | None, lists: bool
) -> None:
    """Measures aioqueue and its peers on a new PostgreSQL. Exits with 1 if any trial failed."""
    if lists:
        click.echo(selection.listing())
        return
    if unknown := set(systems.split(",")) - set(SYSTEMS):
        raise click.BadParameter(f"{', '.join(unknown)} is not one of {', '.join(SYSTEMS)}")
    scenarios = [
        _adjust(each, quick, rounds, duration) for each in selection.select(only.split(","))
    ]
    entries = [
        Entry(scenario, system, scenario.size_for(system, quick), scenario.skips.get(system))
        for scenario in scenarios
        for system in scenario.systems
        if system in systems.split(",")
    ]
    if not entries:
        raise click.UsageError("None of those systems takes part in those scenarios.")

    try:
        setting = _describe_machine() | _check_systems(entries)
        with postgres() as port:
            asyncio.run(run_all(entries, port))
    except ConfigError as error:
        raise click.ClickException(str(error)) from None

    folder = OUTPUT / f"{datetime.now():%Y-%m-%d-%H%M%S}"
    click.echo(files.write(entries, setting, folder))
    click.echo(f"Written to {folder}", err=True)
    sys.exit(any(entry.error for entry in entries))


def _adjust(scenario: Scenario, quick: bool, rounds: int | None, duration: int | None) -> Scenario:
    if scenario is STEADY and duration:
        scenario = replace(scenario, size=duration, shrinks=False)
    return replace(scenario, rounds=rounds or (1 if quick else scenario.rounds))


def _describe_machine() -> dict[str, str]:
    version = subprocess.check_output([program_directory() / "postgres", "--version"], text=True)
    tuning = ("fsync", "synchronous_commit", "shared_buffers", "max_wal_size")
    return {
        "Machine": f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}",
        "PostgreSQL": ", ".join(
            [version.split()[2], *(f"{name}={SETTINGS[name]}" for name in tuning)]
        ),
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
            click.echo(f"{name} is not installed: {reason}", err=True)
            for entry in entries:
                if entry.system == name:
                    entry.skipped = "is not installed"
    return versions


if __name__ == "__main__":
    main()
