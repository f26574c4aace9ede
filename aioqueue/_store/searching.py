"""The steps of a search for jobs. Each reads a bounded number of rows and bytes."""

import json
import re
from collections.abc import Sequence

from aioqueue._core.criteria import Criteria
from aioqueue._core.records import ENDED_STATES
from aioqueue._core.survey_records import Matches
from aioqueue._store import sql
from aioqueue._store.connection.database import Database

_MOST_BYTES = 3_000_000
_NAMES = ("queue", "task", "error_type")


async def newest(
    database: Database, criteria: Criteria, before: int | None, window: int
) -> Matches:
    """Looks at `window` jobs of the state, and leaves out some of those that do not match."""
    state: str | None = criteria.state
    endings = criteria.finished_since, criteria.finished_until
    if any(endings):
        if state not in (None, *ENDED_STATES):
            return Matches([], None)
        state = state or "ended"
    names = [getattr(criteria, name) if criteria.exact else None for name in _NAMES]
    [(ids, last_seen)] = await database.fetch(
        "list_newest_jobs", state, before or 2**63 - 1, window, *names, *endings
    )
    return Matches(sql.read_numbers(ids), last_seen)


async def next_due(database: Database, after: int | None, window: int) -> Matches:
    [(ids, last_seen)] = await database.fetch("list_next_due_jobs", after or 0, window)
    return Matches(sql.read_numbers(ids), last_seen)


async def meeting(database: Database, criteria: Criteria, ids: list[int]) -> list[int]:
    """Those that exist and meet the terms that a job's own columns answer, in the same order."""
    terms = {name: getattr(criteria, name) for name in ("batch_id", "since", "until")}
    for name in _NAMES:
        if criteria.exact:
            terms[name] = getattr(criteria, name)
        elif part := getattr(criteria, name):
            terms[f"{name}_pattern"] = "".join(map(_in_any_case, part))
    given = sql.json({name: value for name, value in terms.items() if value is not None})
    matching = await database.fetch_value("match_jobs", sql.numbers(ids), given)
    found = set(sql.read_numbers(matching))
    return ids if len(found) == len(ids) else [each for each in ids if each in found]


async def holding(
    database: Database, texts: Sequence[str], ids: list[int]
) -> tuple[dict[int, tuple[str, str | None]], int]:
    """The JSON of the arguments and context of the jobs that may hold all of the texts as values.

    Also returns how many of the jobs it got to.
    """
    patterns = [_as_json_value(text) for text in texts]
    rows = await database.fetch("find_values", sql.numbers(ids), patterns, _MOST_BYTES)
    found = {job_id: (arguments, context) for job_id, arguments, context in rows if arguments}
    unread = [job_id for job_id, arguments, _ in rows if arguments is None]
    return found, ids.index(unread[0]) if unread else len(ids)


def _in_any_case(character: str) -> str:
    """A regular expression. PostgreSQL may only know the cases of ASCII."""
    if character.isascii():
        return re.escape(character)
    return f"(?:{'|'.join({character, character.lower(), character.upper()})})"


def _as_json_value(text: str) -> str:
    """A regular expression for a whole value, however it is escaped.

    One that matched parts would tell, by how long a search takes, how a secret begins.
    """

    def spelled(character: str) -> str:
        if not character.isascii():
            return r"(?:[^ -~]|\\u....)+"
        if json.dumps(character) != f'"{character}"' or character == "\x7f":
            return r"(?:\\u....|\\.|\x7f)"
        return r"\\?/" if character == "/" else re.escape(character)

    if len(text) > 200:  # a longer expression may be too complex
        return f'"{"".join(map(spelled, text[:200]))}'
    return rf"""[":,\[\s]{"".join(map(spelled, text))}(?:\.0+)?[",\]}}\s]"""
