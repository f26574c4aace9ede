"""Chooses scenarios by name, pattern or group."""

from fnmatch import fnmatch

import click

from benchmarks.comparison.catalog import SCENARIOS as COMPARISON
from benchmarks.scenario import Scenario
from benchmarks.wide.catalog import SCENARIOS as WIDE
from benchmarks.wide.catalog import STEADY

GROUPS = {"comparison": COMPARISON, "wide": WIDE}


def select(names: list[str]) -> list[Scenario]:
    chosen: dict[str, Scenario] = {}
    for name in names:
        found = _matching(name)
        if not found:
            raise click.BadParameter(f"no scenario matches {name!r}; see --list")
        chosen |= {scenario.name: scenario for scenario in found}
    return list(chosen.values())


def _matching(name: str) -> list[Scenario]:
    if name == STEADY.name:  # too long to be picked by accident
        return [STEADY]
    return GROUPS.get(name) or [each for each in COMPARISON + WIDE if fnmatch(each.name, name)]


def listing() -> str:
    sections = {**GROUPS, "only by name": [STEADY]}
    return "\n\n".join(
        "\n".join([f"{heading}:", *(f"  {each.name:30}{each.title}" for each in scenarios)])
        for heading, scenarios in sections.items()
    )
