"""The shop's own tests, written as a user of aioqueue would."""

from datetime import timedelta
from decimal import Decimal
from unittest.mock import AsyncMock
from uuid import UUID

import httpx
import pytest

from aioqueue import ProcessPrunedError
from examples.shop import partners
from examples.shop.app import app, database
from examples.shop.tasks import fulfil, jobs

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def aioqueue_app():
    return jobs


@pytest.fixture
async def client(job_queue):
    transport = httpx.ASGITransport(app)
    async with database(), httpx.AsyncClient(transport=transport, base_url="http://shop") as client:
        yield client


async def place(client, total, country="FR"):
    order = {"email": "a@example.com", "country": country, "total": total}
    return UUID((await client.post("/orders", json=order)).json()["id"])


async def review(client, order_id, approved):
    response = await client.post(f"/orders/{order_id}/review", json={"approved": approved})
    response.raise_for_status()


async def status(client, order_id):
    return (await client.get(f"/orders/{order_id}")).json()["status"]


async def test_a_small_order_is_shipped_an_hour_after_it_is_paid(client, job_queue):
    order_id = await place(client, "10")
    await job_queue.assert_enqueued(fulfil, order_id, "a@example.com")

    await job_queue.run()
    assert await status(client, order_id) == "paid"

    _, receipt = await job_queue.run(delayed=True)
    assert await status(client, order_id) == "shipped"
    assert receipt.arguments["tracking"] == partners.parcels[order_id]


async def test_a_refused_order_enqueues_nothing(client, job_queue):
    order = {"email": "a@example.com", "country": "FR", "total": "-1"}
    response = await client.post("/orders", json=order)

    assert response.status_code == 422
    await job_queue.assert_nothing_enqueued()


async def test_a_large_order_waits_three_days_for_its_review(client, job_queue):
    orders = approved, rejected, _forgotten = [await place(client, "150") for _ in range(3)]
    await job_queue.advance(2 * DAY)
    assert [await status(client, each) for each in orders] == ["paid", "paid", "paid"]

    await review(client, approved, True)
    await review(client, rejected, False)
    await job_queue.advance(HOUR)
    assert [await status(client, each) for each in orders] == ["shipped", "refunded", "paid"]

    await job_queue.advance(DAY)
    assert [partners.refunds.get(each) for each in orders] == [None, 150, 150]


async def test_a_busy_gateway_is_tried_again_and_an_early_review_counts(client, job_queue):
    order_id = await place(client, "500")
    await review(client, order_id, True)

    fulfilled, _receipt = await job_queue.run(delayed=True)

    assert [error.type for error in fulfilled.errors] == ["GatewayBusy"]
    assert await status(client, order_id) == "shipped"


async def test_an_order_that_cannot_be_shipped_is_refunded(client, job_queue):
    order_id = await place(client, "10", country="AQ")

    failed, _refund = await job_queue.run(delayed=True, raise_failures=False)

    assert [error.type for error in failed.errors] == ["Undeliverable"]
    assert await status(client, order_id) == "refunded"
    assert partners.refunds[order_id] == 10


async def test_a_run_that_dies_while_shipping_does_not_charge_again(client, job_queue, monkeypatch):
    charge = AsyncMock()
    monkeypatch.setattr(partners, "charge", charge)
    monkeypatch.setattr(partners, "ship", AsyncMock(side_effect=[ProcessPrunedError, "FR-1"]))
    order_id = await place(client, "10")

    await job_queue.run(delayed=True)

    assert await status(client, order_id) == "shipped"
    charge.assert_awaited_once_with(10, key=order_id)


async def test_the_morning_report_adds_up_paid_orders(client, job_queue):
    await place(client, "10.50")
    await place(client, "4.25")
    await job_queue.run()

    report = await job_queue.fire("revenue")
    await job_queue.run()

    assert await report.result() == Decimal("14.75")
