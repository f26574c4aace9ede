"""Reads query strings and forms. An empty field counts as one that was left out."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from aioqueue._api.filters import Filter
from aioqueue._core import checks, where
from aioqueue._core.errors import ConfigError
from aioqueue._core.masking.names import is_secret

# Commas separate them, but not within quotes, which is how a list shows a job's arguments.
_TERM = re.compile(r'(?:"[^"]*"|[^,])+')


@dataclass(frozen=True)
class Inputs:
    fields: Mapping[str, object]

    def text(self, name: str) -> str:
        value = self.fields.get(name, "")
        if not isinstance(value, str):
            raise ConfigError(f"{name} must be text")
        return value.strip()

    def choice(self, name: str, choices: Iterable[str]) -> str | None:
        text = self.text(name)
        return checks.choice(name, text, choices) if text else None

    def number(self, name: str, lowest: int = 1) -> int | None:
        if not (text := self.text(name)):
            return None
        digits = re.fullmatch(r"#?([0-9]{1,19})", text)
        return checks.integer(name, int(digits[1]) if digits else text[:50], lowest, 2**63 - 1)

    def moment(self, name: str) -> datetime | None:
        if not (text := self.text(name)):
            return None
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ConfigError(
                f"{name} must be a time such as 2030-01-31T09:30, not {text[:50]!r}"
            ) from None
        return checks.moment(name, moment if moment.tzinfo else moment.replace(tzinfo=UTC))

    def seen_at(self) -> datetime:
        """When the page that a form was on was made."""
        if (moment := self.moment("seen")) is None:
            raise ConfigError("This form is out of date. Reload its page and try again.")
        return moment

    def job_filter(self) -> Filter:
        return Filter(
            state=self.text("state").lower() or None,
            queue=self.text("queue") or None,
            task=self.text("task") or None,
            error_type=self.text("error_type") or None,
            batch_id=self.number("batch_id"),
            since=self.moment("since"),
            until=self.moment("until"),
            finished_since=self.moment("finished_since"),
            finished_until=self.moment("finished_until"),
            where=self._where(),
            exact=bool(self.text("exact")),
        )

    def filter_fields(self) -> dict[str, str]:
        """As they were typed, to pass on in links and forms."""
        return {name: text for name in Filter.__annotations__ if (text := self.text(name))}

    def _where(self) -> dict[str, object]:
        terms = where.parse(term for term in _TERM.findall(self.text("where")) if term.strip())
        for name in terms:
            if any(map(is_secret, name.split("."))):
                raise ConfigError(f"{name} is masked, so the dashboard cannot search by it")
        return terms
