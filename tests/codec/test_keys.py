"""Equal arguments make one key, and distinct ones never do."""

from collections import OrderedDict, deque
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from types import MappingProxyType
from typing import Annotated
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from asyncpg.pgproto import pgproto
from pydantic import BaseModel, PlainSerializer, Secret, SecretBytes, SecretStr

from aioqueue import AioQueue, EnqueueError, Limit, Unique, enqueue
from aioqueue._tasks.keys import Gate, UniqueRule

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
EAST = timezone(timedelta(hours=2))
REPEATED_HOUR = datetime(2030, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"))
ID = "12345678-1234-5678-1234-567812345678"
Colour = StrEnum("Colour", ["red"])
Level = IntEnum("Level", ["low"])
Side = Enum("Side", ["left", "right"])


class Order(BaseModel):
    keys: list[Decimal]


@dataclass
class Price:
    amount: Decimal


KEY_MAKERS = {
    "all arguments": lambda x: UniqueRule(Unique(), "task", None).options({"x": x})["unique_key"],
    "template": lambda x: Gate(Limit(1, "{x}"), "task", None).key({"x": x}),
    "item": lambda x: Gate(Limit(1, "{x[0]}"), "task", None).key({"x": [x]}),
    "function": lambda x: Gate(Limit(1, lambda x: x), "task", None).key({"x": x}),
}


@pytest.mark.parametrize("key", KEY_MAKERS.values(), ids=KEY_MAKERS)
def test_equal_values_share_a_key(key):
    for values in [
        (7, 7.0, Decimal(7), Decimal("7.00"), Decimal("0.7e1")),
        (700, Decimal("7e2")),
        (2**70, 2.0**70),
        (0, 0.0, -0.0, Decimal("-0.00"), Decimal("0e999")),
        (0.5, Decimal("0.50")),
        (Decimal("1e999999999"), Decimal("10e999999998")),
        (NOON, NOON.astimezone(EAST), NOON.astimezone(ZoneInfo("Asia/Tokyo"))),
        (time(12, tzinfo=UTC), time(14, tzinfo=EAST)),
        (UUID(ID), pgproto.UUID(ID)),
        (Colour.red, "red"),
        (Level.low, 1),
        (b"a", bytearray(b"a")),
        ({"a": 1, "b": 2}, MappingProxyType({"b": 2.0, "a": 1})),
        ({0, 8}, frozenset([8, 0])),
        (deque([Decimal("7.0")]), deque([Decimal(7)])),
        (Order(keys=[Decimal("7.0")]), Order(keys=[Decimal(7)])),
        (Price(Decimal("7.0")), Price(Decimal(7))),
    ]:
        assert len(set(map(key, values))) == 1, values


@pytest.mark.parametrize("key", KEY_MAKERS.values(), ids=KEY_MAKERS)
def test_distinct_values_do_not(key):
    values = [
        *(None, True, False, 0, 1, -1, 10, 0.1, 2**53, 2**53 + 1, float("inf"), -float("inf")),
        *(Decimal(f"1.{'0' * 40}{last}") for last in (1, 2)),
        *(NOON, NOON.replace(tzinfo=None), NOON.replace(tzinfo=EAST), NOON.date()),
        *(REPEATED_HOUR, REPEATED_HOUR.replace(fold=1), datetime.min.replace(tzinfo=EAST)),
        *(time(12), time(12, tzinfo=UTC), time(12, tzinfo=EAST), Side.left, Side.right),
        *({}, set(), [], {"a": 1}, {("a", 1)}, [1, 2], [2, 1], ["1", 2]),
        *(OrderedDict(a=1, b=2), OrderedDict(b=2, a=1), ZoneInfo("UTC"), ZoneInfo("Asia/Tokyo")),
    ]
    assert len(set(map(key, values))) == len(values)


def test_a_default_that_is_a_sentinel_or_a_function_has_one_key_in_every_process():
    defaults = [[object(), lambda: None] for _ in range(2)]
    assert len(set(map(KEY_MAKERS["all arguments"], defaults))) == 1


def test_a_template_keeps_its_formats():
    gate = Gate(Limit(1, "{at:%H} {price:.2f} {price} {name!r}"), "task", None)
    arguments = {"at": NOON.astimezone(EAST), "price": 0.1, "name": "a"}
    assert gate.key(arguments) == "limit/task/14 0.10 0.1 'a'"


@pytest.mark.parametrize("unique", [True, "{amount} {at} {factor}"])
async def test_an_equal_call_is_a_duplicate(jobs, unique):
    @jobs.task(unique=unique)
    async def charge(amount: Decimal, at: datetime, factor: float = 1): ...

    async with jobs:
        await enqueue(charge, Decimal("7.00"), NOON)
        assert (await enqueue(charge, Decimal(7), NOON.astimezone(EAST), 1)).duplicate
        assert not (await enqueue(charge, Decimal("7.01"), NOON)).duplicate


Token = Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)]


class Login(BaseModel):
    token: Token


class NamedLogin(Login):
    def __str__(self):
        return f"login {self.token}"


class Pin(Secret[str]):
    def _display(self):
        return "hidden"


class Vault:
    def __init__(self, content):
        self.content = content

    def __repr__(self):
        return "Vault('**********')"


@pytest.mark.parametrize(
    "hide",
    [
        *(SecretStr, Secret[str], Pin, Vault),
        lambda text: SecretBytes(text.encode()),
        lambda text: {"a": [SecretStr(text)]},
        lambda text: Login(token=text),
        lambda text: NamedLogin(token=text),
    ],
)
@pytest.mark.parametrize("key", KEY_MAKERS.values(), ids=KEY_MAKERS)
def test_secrets_are_told_apart_and_not_shown(key, hide):
    assert key(hide("hunter2")) == key(hide("hunter2")) != key(hide("hunter3"))
    assert "hunter" not in key(hide("hunter2"))


@pytest.mark.parametrize(
    "unique", [True, "{token}", "{token!r}", Unique(lambda token: token.get_secret_value())]
)
async def test_jobs_with_different_secrets_are_not_duplicates(jobs, unique):
    @jobs.task(unique=unique)
    async def revoke(token: Token): ...

    assert "hunter" not in revoke.prepare(SecretStr("hunter2")).job[4]
    async with jobs:
        enqueued = [await enqueue(revoke, SecretStr(f"hunter{n}")) for n in (2, 3, 2)]
    assert [job.duplicate for job in enqueued] == [False, False, True]


@pytest.mark.parametrize("key", [lambda token: f"a/{token}", lambda login: str(login.token)])
def test_a_key_function_that_prints_a_secret_s_asterisks_is_refused(key):
    @AioQueue().task(unique=Unique(key))
    async def revoke(token: Token, login: Login): ...

    with pytest.raises(EnqueueError, match="asterisks"):
        revoke.prepare(SecretStr("a"), Login(token="b"))
