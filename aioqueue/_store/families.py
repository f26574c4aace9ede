"""Reads the jobs that one job is tied to."""

from collections import Counter
from collections.abc import Sequence

from aioqueue._core.family import OPEN, Family, Relative, Relatives
from aioqueue._core.survey_records import Count
from aioqueue._store import sql, summaries
from aioqueue._store.connection.database import Database, Row

_MOST_COUNTED = 100_000
_MOST_NAMED = 5
_MOST_STEPS = 20
_RELATIONS = ("parent", "cause", "prerequisites", "children", "dependents", "handler")
_BY_NEED_OF_ATTENTION = ("failed", "abandoned", "discarded", "cancelled", None, "finished")


async def family(database: Database, job_id: int) -> Family:
    rows = await database.fetch("list_relatives", job_id, _MOST_COUNTED + 1, _MOST_NAMED)
    groups = [{**row, "ids": sql.read_numbers(row["ids"])} for row in rows]
    groups.sort(key=lambda group: (_BY_NEED_OF_ATTENTION.index(group["ending"]), group["ids"]))
    by_relation = {
        name: [each for each in groups if each["relation"] == name] for name in _RELATIONS
    }
    by_step = {each["step"]: [each] for each in groups if each["step"]}
    parts = [*by_relation.values(), *list(by_step.values())[:_MOST_STEPS]]
    jobs = await summaries.jobs(database, [each for part in parts for each in _named(part)])
    known = {job.id: Relative(job.id, job.task, job.state) for job in jobs}

    def relatives(part: Sequence[Row], is_named: bool = True) -> Relatives:
        endings: Counter[str] = Counter()
        if part and part[0]["relation"] in ("children", "prerequisites"):
            for group in part:
                endings[group["ending"] or OPEN] += group["jobs"]
        total = sum(group["jobs"] for group in part)
        is_exact = total <= _MOST_COUNTED
        return Relatives(
            Count(total, is_exact),
            {ending: Count(jobs, is_exact) for ending, jobs in endings.items()},
            [known.get(each, Relative(each)) for each in _named(part) if is_named],
        )

    return Family(
        **{name: relatives(part) for name, part in by_relation.items()},
        open_children={
            step: relatives(part, place < _MOST_STEPS)
            for place, (step, part) in enumerate(by_step.items())
        },
    )


def _named(groups: Sequence[Row]) -> list[int]:
    return [each for group in groups for each in group["ids"]][:_MOST_NAMED]
