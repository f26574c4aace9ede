"""A JSON fraction from another program reaches a Decimal with all its digits."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import pytest
from pydantic import BaseModel, BeforeValidator, Field, RootModel

from aioqueue import ArgumentError
from aioqueue._codec.signatures import Codec
from tests.codec.test_arguments import echo_for

DIGITS = "1234567890.12345678901234567890"
EXACT = Decimal(DIGITS)
ROUNDED = float(DIGITS)


class Account(BaseModel):
    balance: Decimal = Field(gt=0)
    type: float = 0
    parent: "Account | None" = None


@dataclass
class Price:
    amount: Decimal


class Pair(NamedTuple):
    ratio: float
    amount: Decimal


class Row(TypedDict):
    amount: Decimal


class Money(BaseModel):
    kind: Literal["money"]
    amount: Decimal


class Weight(BaseModel):
    kind: Literal["weight"]
    amount: float


class Length(BaseModel):
    unit: str
    amount: float


def decode(annotation, text):
    stored = f'{{"value": {text.replace("#", DIGITS)}}}'
    return Codec("echo", echo_for(annotation)).decode(stored)["value"]


@pytest.mark.parametrize(
    ("annotation", "text", "expected"),
    [
        (Decimal, "#", EXACT),
        (Decimal, "1.10", Decimal("1.10")),
        (Decimal, "-1e400", Decimal("-1e400")),
        (Decimal | None, "#", EXACT),
        (int | Decimal, "#", EXACT),
        (float | Decimal, "#", ROUNDED),
        (str | Decimal, "1.5", Decimal("1.5")),
        (Annotated[Decimal, BeforeValidator(lambda value: value)], "#", EXACT),
        (list[Decimal], '[1, "2.50", #]', [Decimal(1), Decimal("2.50"), EXACT]),
        (Sequence[Decimal], "[#]", [EXACT]),
        (set[Decimal], "[#]", {EXACT}),
        (deque[Decimal], "[#]", deque([EXACT])),
        (tuple[Decimal, ...], "[#,#]", (EXACT, EXACT)),
        (
            tuple[Any, Decimal, str, int],
            f'[[#], #, "[#", {2**70}]',
            ([ROUNDED], EXACT, f"[{DIGITS}", 2**70),
        ),
        (dict[str, list[Decimal]], '{"a": [#]}', {"a": [EXACT]}),
        (Pair, "[#, #]", Pair(ROUNDED, EXACT)),
        (Pair, '{"ratio": #, "amount": #}', Pair(ROUNDED, EXACT)),
        (Row, '{"amount": #}', {"amount": EXACT}),
        (Price, '{"amount": #}', Price(EXACT)),
        (RootModel[list[Decimal]], "[#]", RootModel[list[Decimal]]([EXACT])),
        (
            Account,
            '{"balance": 1, "type": #, "parent": {"balance": #}}',
            Account(balance=1, type=ROUNDED, parent=Account(balance=EXACT)),
        ),
        (Length | Price, '{"amount": #}', Price(EXACT)),
        (Weight | Money, '{"kind": "money", "amount": #}', Money(kind="money", amount=EXACT)),
        (
            list[Annotated[Weight | Money, Field(discriminator="kind")]],
            '[{"kind": "money", "amount": #}, {"kind": "weight", "amount": #}]',
            [Money(kind="money", amount=EXACT), Weight(kind="weight", amount=ROUNDED)],
        ),
    ],
)
def test_only_decimals_are_read_differently(annotation, text, expected):
    assert repr(decode(annotation, text)) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "text", "cause"),
    [
        (str | Decimal, "#", "would lose digits"),
        (tuple[Decimal, str], "[#, #]", "valid string"),
        (tuple[Decimal], "[#, #]", "at most 1"),
        (Account, '{"balance": -0.5}', "greater than 0"),
        (tuple[Decimal, str], '[#, "\\ud800"]', "Invalid JSON"),
    ],
)
def test_what_does_not_fit_is_refused(annotation, text, cause):
    with pytest.raises(ArgumentError, match=cause):
        decode(annotation, text)


async def test_a_numeric_from_sql(jobs, db):
    @jobs.task(name="add")
    async def add(first: Decimal, **others: Decimal) -> list[Decimal]:
        return [first, *others.values()]

    job_id = await db.fetchval(
        "SELECT aioqueue.enqueue('add', jsonb_build_object('first', $1::numeric, 'b', $1))", EXACT
    )
    async with jobs.running():
        assert await jobs.job(job_id).result(30) == [EXACT, EXACT]
