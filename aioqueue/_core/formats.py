"""Numbers, times and values as people read them."""

import json
from datetime import UTC, datetime, timedelta

from aioqueue._core.survey_records import Count

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def amount(count: Count | float) -> str:
    if not isinstance(count, Count):
        return f"{count:,.2f}".rstrip("0").removesuffix(".")
    return f"{'' if count.exact else '≥'}{count.value:,}"


def percentage(share: float) -> str:
    """Neither a few nor nearly all are rounded to none or all."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def counted(count: Count | int, noun: str, plural: str = "") -> str:
    return f"{amount(count)} {noun if amount(count) == '1' else plural or noun + 's'}"


def duration(span: timedelta | float, units: int = 2) -> str:
    seconds = max(0, span.total_seconds() if isinstance(span, timedelta) else span)
    if 0 < seconds < 0.001:
        return "<1 ms"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 10 and units > 1:
        return f"{seconds:.2g} s"
    parts: list[str] = []
    for unit, length in _UNITS:
        whole, seconds = divmod(seconds, length)
        if whole or parts:
            parts.append(f"{whole:,.0f} {unit}" if whole else "")
    return " ".join(parts[:units]).strip()


def relative_to(moment: datetime, now: datetime) -> str:
    if abs(now - moment) < timedelta(seconds=1):
        return "just now"
    distance = abs(now - moment)
    span = duration(distance, units=1 if distance < timedelta(hours=1) else 2)
    return f"{span} ago" if moment < now else f"in {span}"


def timestamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def as_json(value: object, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def as_line(arguments: object) -> str:
    named = arguments.items() if isinstance(arguments, dict) else [("arguments", arguments)]
    return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in named)
