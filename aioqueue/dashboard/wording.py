"""What the dashboard asks before an action, and says after it."""

import re
from typing import Protocol

from aioqueue._api.filters import Filter, in_words
from aioqueue._core.formats import counted

_JOB_NOTICES = {
    "retry": "Retried {}.",
    "discard": "Discarded {}.",
    "cancel": "Cancelled {}.",
    "run-now": "Made {} due now.",
}
_NOTICES = {
    "pause": "Paused the queue. Its running jobs will finish.",
    "resume": "Resumed the queue.",
    "signal": "Sent the signal.",
    "no-wait": "Nothing was sent: that wait is over.",
    "run": "Enqueued an extra run.",
    "already-run": "Nothing changed: it has been run by hand since that page was shown.",
    "duplicate": "No extra run was enqueued: the task is unique, and this job has its key.",
}


class _Action(Protocol):
    label: str
    is_final: bool


def question(action: _Action, filter: Filter, count: int) -> str:
    jobs = counted(count, f"{filter['state']} job")
    verb, _, adverb = action.label.partition(" ")
    return f"{verb} {jobs} {in_words(filter)}{adverb and ' ' + adverb}?" + (
        " It cannot be undone." if action.is_final else ""
    )


def notice(action: str, changed: str, still_running: str) -> str | None:
    """Built from fixed sentences, so that a link cannot put words in the dashboard's mouth."""
    if action not in _JOB_NOTICES or not re.fullmatch(r"[0-9]{1,19}", changed):
        return _NOTICES.get(action)
    if int(changed) == 0:
        return "Nothing changed: no job was still as that page showed it."
    if action == "cancel" and changed == still_running == "1":
        return "Asked the running job to stop."
    return _JOB_NOTICES[action].format(counted(int(changed), "job"))
