"""The workflow scenarios."""

from functools import partial

from benchmarks.isolation import isolated
from benchmarks.scenario import Alone, Scenario
from benchmarks.systems.roster import WORKFLOW_ENGINES
from benchmarks.workflows import compared, graphs, steps, waiting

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

ALONE = [
    Alone(
        "fan-out-100k",
        "A large fan-out",
        isolated(compared.fan_out),
        100_000,
        "children",
        baseline="fan-out",
    ),
    Alone(
        "steps-def",
        "Three-step def tasks",
        isolated(steps.from_def_tasks),
        8000,
        "workflows",
        baseline="workflow-drain",
    ),
    *(
        Alone(
            f"steps-{name}",
            f"Three steps with results of {title}",
            isolated(steps.large_results, length=length),
            size,
            "workflows",
            baseline="workflow-drain",
        )
        for name, title, length, size in [
            ("10kb", "10 kB", 10_000, 3000),
            ("500kb", "500 kB", 500_000, 100),
        ]
    ),
    Alone(
        "steps-sleeping",
        "Three steps, each after a sleep of 0.1 s",
        isolated(steps.sleeping),
        8000,
        "workflows",
        baseline="workflow-drain",
    ),
    Alone("steps-once", "A row written with step.once", isolated(steps.written_once), 5000),
    Alone("signals", "Waiting jobs, 64 senders", isolated(waiting.many_signals), 15_000),
    *(
        Alone(
            f"signal-{name}",
            f"Signal to resume, {title}",
            isolated(waiting.signal_from_elsewhere, in_transaction=name == "transaction"),
            100,
            "signals",
        )
        for name, title in [("across", "from another app"), ("transaction", "in its transaction")]
    ),
    Alone("graph-chain", "One chain of after=", isolated(graphs.chains, width=1), 300),
    Alone("graph-chains", "1,000 chains of after=", isolated(graphs.chains, width=1000), 20_000),
    Alone("graph-wide", "One job, many after it, one after all", isolated(graphs.diamond), 10_000),
]

# Apart, since it takes minutes to set up.
BESIDE_SUSPENDED = Alone(
    "drain-suspended",
    "Drain beside suspended jobs",
    waiting.drain_beside_suspended,
    100_000,
    seed=isolated(waiting.suspend_jobs),
    time_limit=900,
    remark="For each drained job, five sleep and five wait for a signal.",
    baseline="drain",
)
