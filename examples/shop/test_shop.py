"""The shop's own tests, written as a user of aioqueue would."""

from decimal import Decimal
from uuid import UUID

import httpx
import pytest

from aioqueue import JobTimeoutError, ProcessPrunedError
from examples.shop import tasks
from examples.shop.app import app, database
from examples.shop.tasks import charge, jobs


@pytest.fixture
def aioqueue_app():
    return jobs


@pytest.fixture
async def client(job_queue):
    transport = httpx.ASGITransport(app)
    async with database(), httpx.AsyncClient(transport=transport, base_url="http://shop") as client:
        yield client


async def place(client, total):
    response = await client.post("/orders", json={"email": "a@example.com", "total": total})
    return UUID(response.json()["id"])


async def status(client, order_id):
    return (await client.get(f"/orders/{order_id}")).json()["status"]


async def test_an_order_is_charged_and_gets_a_receipt(client, job_queue):
    order_id = await place(client, "10")
    await job_queue.assert_enqueued(charge, order_id, "a@example.com")

    await job_queue.run()

    assert await status(client, order_id) == "complete"


async def test_a_refused_order_enqueues_nothing(client, job_queue):
    response = await client.post("/orders", json={"email": "a@example.com", "total": "-1"})

    assert response.status_code == 422
    await job_queue.assert_nothing_enqueued()


async def test_a_busy_gateway_is_tried_again(client, job_queue):
    order_id = await place(client, "500")

    charged, _receipt = await job_queue.run(delayed=True)

    assert [error.type for error in charged.errors] == ["GatewayBusy"]
    assert await status(client, order_id) == "complete"


@pytest.mark.parametrize("error", [JobTimeoutError, ProcessPrunedError, ConnectionError])
async def test_a_run_that_is_cut_short_after_paying_is_finished_and_charges_once(
    client, job_queue, monkeypatch, error
):
    call_gateway = tasks.call_gateway

    async def pay_and_fail(*args, **kwargs):
        monkeypatch.setattr(tasks, "call_gateway", call_gateway)
        await call_gateway(*args, **kwargs)
        raise error

    monkeypatch.setattr(tasks, "call_gateway", pay_and_fail)
    monkeypatch.setattr(tasks, "gateway_charges", {})
    order_id = await place(client, "10")

    await job_queue.run(delayed=True)

    assert await status(client, order_id) == "complete"
    assert list(tasks.gateway_charges.values()) == [Decimal(10)]


async def test_the_morning_report_adds_up_paid_orders(client, job_queue):
    await place(client, "10.50")
    await place(client, "4.25")
    await job_queue.run()

    report = await job_queue.fire("revenue")
    await job_queue.run()

    assert await report.result() == Decimal("14.75")
