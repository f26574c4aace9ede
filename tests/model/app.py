"""One task for each way in which a job can be held back. None of them is ever called."""

from aioqueue import AioQueue, Limit, Rate, Retry, Unique

ATTEMPTS = 2
PERIOD = 3600
UNIQUE = {"unique_waiting": "waiting", "unique_unfinished": "unfinished"}
RARE = "rare"
"""The task that only the first process has."""

_OPTIONS = {
    "plain": {},
    RARE: {},
    "limited": {"limit": Limit(2, "{key}")},
    "dropping": {"limit": Limit(1, "{key}", on_conflict="discard")},
    "rated": {"rate": Rate(4, PERIOD, "{key}")},
    "both": {"limit": Limit(1, "{key}"), "rate": Rate(2, PERIOD)},
    "ordered": {"limit": Limit(1, "{key}", ordered=True)},
    "ordered_rated": {"limit": Limit(1, "{key}", ordered=True), "rate": Rate(1, PERIOD)},
    "fair": {"fair": "{key}"},
    "fair_limited": {"fair": "{key}", "limit": Limit(2)},
    "expiring": {"expires": PERIOD},
    **{name: {"unique": Unique(during=during)} for name, during in UNIQUE.items()},
}

jobs = AioQueue(retry=Retry(attempts=ATTEMPTS, wait=0), listen=False)


def declare(name, **options):
    async def task(key: str) -> int | None: ...

    return jobs.task(task, name=name, **options)


TASKS = {name: declare(name, **options) for name, options in _OPTIONS.items()}
TASKS["handled"] = declare("handled", on_failure=declare("handler"))
callback = declare("callback")
tick = declare("tick")
message = jobs.signal("message", int)
DEFINITIONS = jobs.backend.declarations.tasks
