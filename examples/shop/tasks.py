import asyncio
from collections.abc import AsyncIterator
from decimal import Decimal
from uuid import UUID

import structlog
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker

from aioqueue import AioQueue, Limit, Rate, Retry, Worker, current_job, enqueue
from examples.shop.models import Order, engine_for

log = structlog.get_logger()
jobs = AioQueue(workers=[Worker(queues=["payments", "*"])])


class GatewayBusy(Exception):
    pass


@jobs.resources
async def database() -> AsyncIterator[async_sessionmaker[AsyncSession]]:
    engine = engine_for(jobs.dsn)
    yield async_sessionmaker(engine)
    await engine.dispose()


@jobs.task(
    queue="payments",
    retry=Retry(attempts=3, wait=0.5, on=GatewayBusy),
    limit=Limit(1, key="{email}"),  # one charge at a time for each customer
    timeout=30,
)
async def charge(order_id: UUID, email: str) -> None:
    async with current_job().state.begin() as session:
        order = await session.get_one(Order, order_id)
        if order.status != "placed":
            return  # delivery is at least once, so a second run must do no harm
        await call_gateway(order.total)
        order.status = "paid"
        await enqueue(send_receipt.using(conn=session), order.id)
        log.info("charged", total=str(order.total))


@jobs.task(queue="mail", retry=Retry(), rate=Rate(10, per=1))
async def send_receipt(order_id: UUID) -> None:
    async with current_job().state.begin() as session:
        order = await session.get_one(Order, order_id)
        order.status = "complete"
        log.info("receipt sent", to=order.email)


@jobs.task
async def report_revenue() -> Decimal:
    async with current_job().state() as session:
        revenue = await session.scalar(
            select(func.sum(Order.total)).where(Order.status != "placed")
        )
    return revenue or Decimal(0)


jobs.recurring("revenue", "0 6 * * *", report_revenue.prepare(), timezone="Europe/Paris")


async def call_gateway(total: Decimal) -> None:
    """Plays a payment provider that is slow, and turns large sums away at first."""
    await asyncio.sleep(0.2)
    if total > 100 and current_job().attempt == 1:
        raise GatewayBusy("try again shortly")
