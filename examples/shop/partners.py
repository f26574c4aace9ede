"""Plays the payment gateway and the carrier. Like the real ones, they act once for each key."""

import asyncio
from decimal import Decimal
from uuid import UUID

charges: dict[UUID, Decimal] = {}
refunds: dict[UUID, Decimal] = {}
parcels: dict[UUID, str] = {}
_turned_away: set[UUID] = set()


class GatewayBusy(Exception):
    pass


class Undeliverable(Exception):
    pass


async def charge(total: Decimal, *, key: UUID) -> None:
    """It is slow, and refuses large sums at first."""
    await asyncio.sleep(0.1)
    if total > 200 and key not in _turned_away:
        _turned_away.add(key)
        raise GatewayBusy("try again shortly")
    charges.setdefault(key, total)


async def refund(*, key: UUID) -> None:
    if key in charges:
        refunds[key] = charges[key]


async def ship(country: str, *, key: UUID) -> str:
    """Returns the parcel's tracking number."""
    if country == "AQ":
        raise Undeliverable("no parcels go to Antarctica")
    return parcels.setdefault(key, f"{country}-{key.hex[:8]}")
