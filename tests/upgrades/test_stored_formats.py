"""Formats that outlive a release. Every expected value was computed by release 0.1.0.

A key that is spelled differently no longer meets the stored one: its limit would be exceeded, or
its job made twice. Stored schedules and callbacks are run in test_from_version_1.py.
"""

from collections import OrderedDict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pydantic
import pytest

from aioqueue import Limit, Rate, Unique
from aioqueue._tasks.keys import Gate, UniqueRule

PARIS = timezone(timedelta(hours=1))


class Colour(Enum):
    RED = "red"


@dataclass
class Point:
    x: int
    y: float


class Order(pydantic.BaseModel):
    id: int
    note: str | None = None


# The value, its text in a template, and how the default unique key's digest begins.
VALUES = [
    (7, "7", "ffa01463eaa1"),
    (7.0, "7", "ffa01463eaa1"),
    (Decimal("7.00"), "7", "ffa01463eaa1"),
    (0.1, "0.1", "1824d0390b17"),
    (Decimal("0.10"), "0.1", "019eee5f8c67"),
    (10**30, "1000000000000000000000000000000", "f0aaf5eb6eb6"),
    (True, "True", "78b047a5c2c7"),
    (None, "None", "b2c7911d9109"),
    ("7", "7", "3e06ae88c2d8"),
    ("é/%", "é/%", "58d9c9de1644"),
    ("a\nb", "7e18f737311b2dc3b2f269dd78396b0351f14fb66efa879f768cb23181883c78", "7bbb1bbac9bf"),
    ("x" * 201, "84a0678c90937f5dcf9994d5866668da6b995109c8ad845410559b48a4ecafed", "d6567b0faef2"),
    (b"\0\xff", "b'\\x00\\xff'", "0c752bc5f354"),
    (UUID(int=1), "00000000-0000-0000-0000-000000000001", "62e6342aa05d"),
    (date(2020, 1, 2), "2020-01-02", "136d68a31917"),
    (datetime(2020, 1, 2, 3), "2020-01-02 03:00:00", "d9c0931dd08a"),
    (datetime(2020, 1, 2, 3, tzinfo=PARIS), "2020-01-02 02:00:00+00:00", "93412232adb5"),
    (time(3, 4), "03:04:00", "f2747580dda7"),
    (time(3, tzinfo=PARIS), "2:00:00 UTC", "243825fb7eeb"),
    (timedelta(days=1, seconds=2), "1 day, 0:00:02", "9f10bfd20db0"),
    (Colour.RED, "Colour.RED", "7c6a02f35fec"),
    ([1, "a"], "[1,'a']", "23e0f9dc909b"),
    ((1, "a"), "[1,'a']", "23e0f9dc909b"),
    ({"b", "a"}, "set('a','b')", "f4bcd16b1446"),
    ({"b": 1, "a": [None]}, "{'a':[None],'b':1}", "9a661b2b72d4"),
    (OrderedDict(b=1, a=2), "{'b':1,'a':2}", "822a118c14a2"),
    (Point(1, 2.5), "Point({'x':1,'y':2.5})", "4b570ce9ca69"),
    (Order(id=1), "Order([{'id':1,'note':None},{},set()])", "2e13a324de91"),
    (Order(id=1, note=None), "Order([{'id':1,'note':None},{},set()])", "dfbaaf3261f6"),
]


@pytest.mark.parametrize(("value", "text", "digest"), VALUES)
def test_values_in_keys(value, text, digest):
    arguments = {"value": value}
    for key in ("{value}", lambda value: value):
        assert Gate(Limit(1, key=key), "t", None).key(arguments) == f"limit/t/{text}"
        assert UniqueRule(Unique(key), "t", None).options(arguments)["unique_key"] == f"t/{text}"
    assert (
        UniqueRule(Unique(), "t", None).options(arguments)["unique_key"].startswith(f"t/{digest}")
    )


@pytest.mark.parametrize(
    ("policy", "key"),
    [
        (Limit(1), "limit/app.a%2Fb"),
        (Limit(1, key="{n}-{n:03}"), "limit/app.a%2Fb/7-007"),
        (Limit(1, key="{n}", group="g/%"), "limit/g%2F%25/7"),
        (Limit(1, key="{n}", on_conflict="discard"), "dropping-limit/app.a%2Fb/7"),
        (Rate(1), "rate/app.a%2Fb"),
        (Rate(1, key=lambda n: (n, "a"), group="g"), "rate/g/[7,'a']"),
    ],
)
def test_the_scopes_of_limits_and_rates(policy, key):
    assert Gate(policy, "app.a/b", None).key({"n": 7}) == key
