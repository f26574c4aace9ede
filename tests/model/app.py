"""One task for each way in which a job can be held back. None of them is ever called."""

from aioqueue import AioQueue, Limit, Rate, Retry, Unique

ATTEMPTS = 2
LIMITS = {"limited": 2, "dropping": 1, "both": 1}
RATES = {"rated": 2, "both": 2}
UNIQUE = {"unique_waiting": "waiting", "unique_unfinished": "unfinished"}

jobs = AioQueue(retry=Retry(attempts=ATTEMPTS, wait=0), listen=False)


def declare(name):
    async def task(key: str) -> int: ...

    conflict = "discard" if name == "dropping" else "block"
    return jobs.task(
        task,
        name=name,
        limit=Limit(LIMITS[name], "{key}", on_conflict=conflict) if name in LIMITS else None,
        rate=Rate(RATES[name], per=3600, key="{key}") if name in RATES else None,
        unique=Unique(during=UNIQUE[name]) if name in UNIQUE else None,
    )


TASKS = {name: declare(name) for name in ["plain", *(LIMITS | RATES | UNIQUE)]}
callback = declare("callback")
tick = declare("tick")
