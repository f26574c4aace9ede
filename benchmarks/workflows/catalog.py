"""The workflow scenarios."""

from functools import partial

from benchmarks.isolation import isolated
from benchmarks.scenario import Scenario
from benchmarks.systems.roster import WORKFLOW_ENGINES
from benchmarks.workflows import compared

Compared = partial(Scenario, systems=WORKFLOW_ENGINES)

COMPARED = [
    Compared(
        "workflow-drain",
        "Drain three-step workflows, 100 at once",
        isolated(compared.backlog),
        30_000,
        "workflows",
        smaller={"dbos": 800, "absurd": 1500},
        remark="Both peers are fastest with the 100 that they claim shared among four threads.",
    ),
    Compared(
        "workflow-callers",
        "Three-step workflows from start to result, 100 callers",
        isolated(compared.callers),
        20_000,
        "workflows",
        smaller={"dbos": 800, "absurd": 1000},
        remark="DBOS runs each in its caller, with no queue.",
    ),
    Compared(
        "signal",
        "Signal to resume",
        isolated(compared.signal_to_resume),
        150,
        "signals",
        remark="A waiting DBOS workflow stays in memory. The others are run again from the top. "
        "Absurd polls every millisecond.",
    ),
    Compared(
        "fan-out",
        "A fan-out, from the parent's start to its result",
        isolated(compared.fan_out),
        10_000,
        "children",
        smaller={"dbos": 1000, "absurd": 2000},
        remark="DBOS starts its children in the parent's process, with no queue.",
    ),
    Compared(
        "steps-1000", "One job of 1,000 steps", isolated(compared.long_workflow), 1000, "steps"
    ),
]
