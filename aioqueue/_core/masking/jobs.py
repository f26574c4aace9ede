"""Masks what one job shows, which may repeat the secrets of its arguments under no name at all."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any
from urllib.parse import quote, unquote

from aioqueue._core.checks import LONGEST_NAME
from aioqueue._core.masking.names import is_count, is_secret
from aioqueue._core.masking.patterns import MASK, covered, secrets_in
from aioqueue._core.records import JobInfo, StepInfo
from aioqueue._core.survey_records import JobSummary

_DEEPEST = 64
_MOST_VALUES_SEARCHED = 10_000
_MOST_CHARACTERS_SEARCHED = 250_000
_LONGEST_TEXT_SEARCHED = 25_000
_MOST_SECRETS = 200
_LONGEST_SECRET = 4000
# A shorter one would blot out line numbers and parts of words.
_SHORTEST_SECRET = 3
_SHORTEST_SECRET_WITHIN_A_WORD = 8


class Mask:
    def __init__(self, arguments: object) -> None:
        found = (each for each in _secrets_of(arguments) if len(each) >= _SHORTEST_SECRET)
        self._secrets = set().union(*map(_spellings, islice(found, _MOST_SECRETS)))

    def text(self, text: str) -> str:
        repeats = (span for secret in self._secrets for span in _places_of(secret, text))
        return covered(text, chain(secrets_in(text), repeats))

    def value(
        self, value: object, *, most_values: int = sys.maxsize, longest: int = sys.maxsize
    ) -> Any:
        """A copy of a JSON value, which says what it leaves out to stay within the bounds."""
        return _Copier(self, most_values, longest).copy(value)

    def step(self, step: StepInfo) -> StepInfo:
        signals = [(signal, self.text(key)) for signal, key in step.signals]
        return replace(step, name=self.text(step.name), signals=signals)


def mask_of(job: JobInfo, *other_values: object) -> Mask:
    return Mask([job.arguments, job.context, *other_values])


def masked_job(job: JobInfo, mask: Mask, **bounds: int) -> JobInfo:
    progress = job.progress
    if progress and progress.note:
        progress = replace(progress, note=mask.text(progress.note))
    return replace(
        job,
        arguments=mask.value(job.arguments, **bounds),
        result=mask.value(job.result, **bounds),
        context=mask.value(job.context, **bounds),
        steps=[mask.step(step) for step in job.steps],
        progress=progress,
        errors=[
            replace(error, message=mask.text(error.message), traceback=mask.text(error.traceback))
            for error in job.errors
        ],
    )


def masked_summary(job: JobSummary) -> JobSummary:
    """Without the arguments there is no telling what a message repeats, so only its type stays."""
    if job.arguments is None:
        error_type = job.last_error and job.last_error.partition(":")[0]
        return replace(job, last_error=error_type, other_values=[])
    mask = Mask([job.arguments, *job.other_values])
    last_error = job.last_error and mask.text(job.last_error)
    return replace(job, arguments=mask.value(job.arguments), last_error=last_error, other_values=[])


def without_named_secrets(holders: list[Any]) -> list[Any]:
    """A quick part of masking: only the outermost names."""
    return [
        {name: value for name, value in each.items() if not _is_hidden(name, value)}
        for each in holders
        if isinstance(each, dict)
    ]


class _Copier:
    def __init__(self, mask: Mask, room: int, longest: int) -> None:
        self._mask = mask
        self._room = room
        self._longest = longest

    def copy(self, value: object, name: str = "", depth: int = 0) -> object:
        self._room -= 1
        if _is_hidden(name, value):
            return MASK
        match value:
            case str():
                return self._text(value)
            case {"$secret": str()}:  # encrypted
                return MASK
            case dict() | list() if depth == _DEEPEST:
                return "…"
            case list():
                items = [
                    self.copy(item, label, depth + 1)
                    for _, label, item in _members(value)
                    if self._room > 0
                ]
                left_out = len(value) - len(items)
                return [*items, f"… {left_out:,} more"] if left_out else items
            case dict():
                kept = [
                    (self._text(key), self.copy(item, label, depth + 1))
                    for key, label, item in _members(value)
                    if self._room > 0
                ]
                left_out = len(value) - len(kept)
                return dict([*kept, ("…", f"{left_out:,} more")] if left_out else kept)
        return value

    def _text(self, text: str) -> str:
        left_out = len(text) - self._longest
        if left_out <= 0:
            return self._mask.text(text)
        # A secret that the cut would split is only recognized whole.
        shown = self._mask.text(text[: self._longest + _LONGEST_SECRET])[: self._longest]
        return f"{shown}… {left_out:,} more characters"


def _members(value: dict[str, Any] | list[Any]) -> Iterator[tuple[str, str, object]]:
    """The key of each, the name that tells whether it is a secret, and the member itself."""
    match value:
        case [str(label), item]:  # a header, or an item of a mapping
            yield from [("", "", label), ("", label, item)]
        case list():
            yield from (("", "", item) for item in value)
        case {"name": str(label), "value": _} | {"key": str(label), "value": _}:
            yield from ((key, label if key == "value" else key, value[key]) for key in value)
        case _:
            yield from ((key, key, item) for key, item in value.items())


def _is_hidden(name: str, value: object) -> bool:
    if value is None or isinstance(value, bool) or len(name) > LONGEST_NAME:
        return False
    return is_secret(name) and not (isinstance(value, int) and is_count(name, str(value)))


def _secrets_of(arguments: object) -> Iterator[str]:
    room = _MOST_CHARACTERS_SEARCHED
    # Breadth first, so that a long list cannot use up the search before a parameter is seen.
    values: list[tuple[object, bool]] = [(arguments, False)]
    for value, is_hidden in values:
        if isinstance(value, dict | list):
            members = islice(_members(value), _MOST_VALUES_SEARCHED - len(values))
            values += [(item, is_hidden or _is_hidden(name, item)) for _, name, item in members]
        elif isinstance(value, str | int) and not isinstance(value, bool):
            text = str(value)[:_LONGEST_TEXT_SEARCHED]
            if is_hidden:
                yield text[:_LONGEST_SECRET]
            if room > 0:
                room -= len(text)
                for start, end in secrets_in(text):
                    # The last part of "Bearer abc" or "user:abc" may be quoted alone.
                    yield from (text[start:end], re.split("[ :]", text[start:end])[-1])


def _spellings(secret: str) -> set[str]:
    """As it is, within quotes, and in a URL."""
    escaped = repr(secret)[1:-1], json.dumps(secret)[1:-1]
    return {secret, *escaped, quote(secret, safe="", errors="replace"), unquote(secret)}


def _places_of(secret: str, text: str) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := text.find(secret, end)) >= 0:
        end = start + len(secret)
        is_within_a_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
        if len(secret) >= _SHORTEST_SECRET_WITHIN_A_WORD or not is_within_a_word:
            yield start, end
