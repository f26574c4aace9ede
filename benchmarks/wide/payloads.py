"""Arguments from small to large, and ones that need validating."""

import secrets
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID, uuid4

from pydantic import BaseModel

from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig

BYTES_PER_BATCH = 10_000_000


class Line(BaseModel):
    product: str
    quantity: int
    price: Decimal


class Order(BaseModel):
    id: UUID
    placed_at: datetime
    lines: list[Line]


async def text_payload(trial: Trial, length: int) -> list[Figure]:
    rig = Rig(trial)
    payload = secrets.token_urlsafe(length)[:length]  # random, or PostgreSQL would compress it away

    @rig.jobs.task(name="receive")
    async def receive(number: int, text: str) -> None:
        rig.ran(number)
        expect("length", len(text), length)

    batch = min(1000, BYTES_PER_BATCH // length)
    return [
        await rig.fill(lambda number: receive.prepare(number, payload), batch),
        await rig.drain(),
    ]


async def model_payload(trial: Trial) -> list[Figure]:
    rig = Rig(trial)
    lines = [Line(product=f"part-{n}", quantity=n, price=Decimal("9.95")) for n in range(5)]
    sent = Order(id=uuid4(), placed_at=datetime.now(UTC), lines=lines)

    @rig.jobs.task(name="receive")
    async def receive(number: int, order: Order) -> None:
        rig.ran(number)
        expect("order", order.id, sent.id)

    return [await rig.fill(lambda number: receive.prepare(number, sent)), await rig.drain()]
