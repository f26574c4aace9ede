"""Chooses scenarios by name, pattern or group."""

from dataclasses import replace
from fnmatch import fnmatch

import click

from benchmarks.comparison.catalog import AMONG_STORED
from benchmarks.comparison.catalog import SCENARIOS as COMPARISON
from benchmarks.options.catalog import SCENARIOS as OPTIONS
from benchmarks.scale.catalog import FAIRNESS, SCALE
from benchmarks.scenario import Scenario
from benchmarks.systems.roster import VERSIONS
from benchmarks.wide.catalog import SCENARIOS as WIDE
from benchmarks.wide.catalog import STEADY
from benchmarks.workflows.catalog import ALONE, BESIDE_SUSPENDED
from benchmarks.workflows.catalog import COMPARED as WORKFLOWS

SECTIONS = {
    "comparison": COMPARISON,
    "workflows": WORKFLOWS,
    "workflows-wide": ALONE,
    "options": OPTIONS,
    "stored": [AMONG_STORED, BESIDE_SUSPENDED],
    "wide": WIDE,
    "fairness": FAIRNESS,
    "scale": SCALE,
}
BY_NAME = {each.name: each for section in SECTIONS.values() for each in section}

# The figures that a change to the engine is judged by, each with only its best peer.
HEADLINE = [
    replace(BY_NAME[name], systems=(*VERSIONS, *peers))
    for name, peers in {
        "drain": ["pgqueuer"],
        "drain-deleted": ["graphile"],
        "drain-limited": ["graphile"],
        "drain-snapshot": ["graphile"],
        "enqueue-many": ["graphile"],
        "enqueue-concurrent": ["pgqueuer"],
        "enqueue-lone": [],
        "costs": [],
        "cpu-backlog": [],
        "cpu-arriving": [],
        "def-tasks": [],
        "rate-loose": [],
        "retry-storm": [],
    }.items()
]

GROUPS = {"headline": HEADLINE, **SECTIONS}


def select(names: list[str], skipped: list[str]) -> list[Scenario]:
    unwanted = {scenario.name for name in skipped for scenario in _matching(name)}
    chosen = {scenario.name: scenario for name in names for scenario in _matching(name)}
    return [scenario for name, scenario in chosen.items() if name not in unwanted]


def _matching(name: str) -> list[Scenario]:
    if name == STEADY.name:  # too long to be picked by accident
        return [STEADY]
    found = GROUPS.get(name) or [each for each in BY_NAME.values() if fnmatch(each.name, name)]
    if not found:
        raise click.BadParameter(f"no scenario matches {name!r}; see --list")
    return found


def listing() -> str:
    sections = {**GROUPS, "only by name": [STEADY]}
    return "\n\n".join(
        "\n".join([f"{heading}:", *(f"  {each.name:30}{each.title}" for each in scenarios)])
        for heading, scenarios in sections.items()
    )
