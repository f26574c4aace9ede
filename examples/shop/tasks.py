import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from uuid import UUID

import structlog
from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker

from aioqueue import AioQueue, JobFailedError, Limit, Rate, Retry, Worker, current_job, step
from examples.shop import partners
from examples.shop.models import Order, engine_for

LARGEST_UNREVIEWED = 100
COOLING_OFF = timedelta(seconds=float(os.environ.get("SHOP_COOLING_OFF", "3600")))

log = structlog.get_logger()
jobs = AioQueue(workers=[Worker(queues=["orders", "*"])])


class Review(BaseModel):
    approved: bool


reviewed = jobs.signal("reviewed", Review)


@jobs.resources
async def database() -> AsyncIterator[async_sessionmaker[AsyncSession]]:
    engine = engine_for(jobs.dsn)
    yield async_sessionmaker(engine)
    await engine.dispose()


@asynccontextmanager
async def editing(order_id: UUID) -> AsyncIterator[Order]:
    async with current_job().state.begin() as session:
        yield await session.get_one(Order, order_id)


@jobs.task(queue="orders", retry=Retry())
async def refund(order_id: UUID) -> None:
    async with editing(order_id) as order:
        await partners.refund(key=order_id)
        order.status = "refunded"


@jobs.task(
    queue="orders",
    retry=[
        Retry(on=partners.Undeliverable, attempts=1),
        Retry(attempts=5, wait=0.5),  # any other error, including a timeout or a dead process
    ],
    limit=Limit(1, key="{email}"),  # one at a time for each customer, not counting those that wait
    timeout=30,  # for each run, so the waits do not count
    on_failure=refund,
)
async def fulfil(order_id: UUID, email: str) -> None:
    total = await step.run("charge", charge, order_id)
    if total > LARGEST_UNREVIEWED and not await is_approved(order_id):
        await step.run("refund", refund, order_id)
        return
    await step.sleep("cooling off", COOLING_OFF)
    tracking = await step.run("ship", ship, order_id)
    # A child job has its own queue, rate and retries. A lost receipt is no reason for a refund.
    with suppress(JobFailedError):
        await step.call("receipt", send_receipt.prepare(email, tracking))


async def charge(order_id: UUID) -> Decimal:
    async with editing(order_id) as order:
        # A run can die before this step is saved. The key keeps the next from charging again.
        await partners.charge(order.total, key=order_id)
        order.status = "paid"
        return order.total


async def is_approved(order_id: UUID) -> bool:
    try:
        review = await step.wait("review", reviewed, order_id, timeout=timedelta(days=3))
    except TimeoutError:
        return False
    return review.approved


async def ship(order_id: UUID) -> str:
    async with editing(order_id) as order:
        tracking = await partners.ship(order.country, key=order_id)
        order.status = "shipped"
        return tracking


@jobs.task(queue="mail", retry=Retry(), rate=Rate(10, per=1))
async def send_receipt(email: str, tracking: str) -> None:
    log.info("receipt sent", to=email, tracking=tracking)


@jobs.task
async def report_revenue() -> Decimal:
    async with current_job().state() as session:
        revenue = await session.scalar(
            select(func.sum(Order.total)).where(Order.status.in_(["paid", "shipped"]))
        )
    return revenue or Decimal(0)


jobs.recurring("revenue", "0 6 * * *", report_revenue.prepare(), timezone="Europe/Paris")
