"""The scenarios of fairness, and those that are run at two sizes."""

from functools import partial

from benchmarks.isolation import isolated
from benchmarks.scale import bounded, fairness, growth, order
from benchmarks.scenario import Alone, Run, Scenario
from benchmarks.wide.delay import over_thin_link

FAIRNESS = [
    Alone(
        "fair-off",
        "No fairness",
        isolated(fairness.fair_drain, keys=1000, fair=False),
        200_000,
    ),
    *(
        Alone(
            f"fair-{keys}",
            f"{keys:,} fair keys",
            isolated(fairness.fair_drain, keys=keys),
            200_000,
            baseline="fair-off",
        )
        for keys in (1000, 100_000)
    ),
    *(
        Alone(
            f"fair-new-{name}",
            f"A new key on eight slots, behind {backlog}",
            isolated(fairness.newcomers, **parameters),
            100_000,
        )
        for name, backlog, parameters in [
            ("few", "2 keys", {"keys": 2}),
            ("many", "1,000 keys", {"keys": 1000}),
            ("limit", "100 keys that share Limit(4)", {"keys": 100, "limit": 4}),
            ("rate", "100 keys that share 500 starts a second", {"keys": 100, "per_second": 500}),
        ]
    ),
]


def at_two_sizes(name: str, title: str, run: Run, size: int, unit: str = "jobs") -> list[Scenario]:
    """The larger is ten times the smaller, which is its baseline."""
    return [
        Scenario(
            f"{name}-{each}",
            title.format(f"{each:,}"),
            run,
            each,
            unit,
            rounds=1,
            time_limit=600,
            baseline=baseline,
        )
        for each, baseline in [(size, None), (10 * size, f"{name}-{size}")]
    ]


SCALE = [
    *at_two_sizes(
        "order-holder",
        "An urgent job whose key's holder is ready behind {} jobs",
        isolated(order.behind_idle_holder),
        20_000,
    ),
    *at_two_sizes(
        "order-due",
        "An urgent delayed job behind {} due jobs of a paused queue",
        isolated(order.behind_due_jobs),
        20_000,
    ),
    *at_two_sizes(
        "order-keys",
        "An urgent limited job behind {} other keys",
        isolated(order.behind_other_keys),
        10_000,
        "keys",
    ),
    *at_two_sizes(
        "growth-pauses",
        "A drain beside {} paused queues",
        isolated(growth.paused_queues),
        1000,
        "queues",
    ),
    *at_two_sizes(
        "growth-priorities",
        "{} jobs of 20 priorities, with an old snapshot open",
        isolated(growth.priorities_behind_snapshot, priorities=20),
        50_000,
    ),
    *at_two_sizes(
        "growth-remote",
        "A drain behind {} jobs of a remote task",
        isolated(growth.behind_remote_jobs),
        10_000,
    ),
    *at_two_sizes(
        "bounded-limits",
        "{} jobs of 1,000 keys whose limits admit them all",
        isolated(bounded.wide_limits),
        200_000,
    ),
    *at_two_sizes(
        "bounded-clearing",
        "{} expired jobs of 3 MB",
        isolated(bounded.large_expired_jobs, length=3_000_000),
        200,
    ),
    *at_two_sizes(
        "bounded-link",
        "{} jobs of 4 MB over a link of 5 MB/s",
        partial(over_thin_link, isolated(bounded.large_jobs, length=4_000_000), 5_000_000),
        30,
    ),
]
