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
    retry=Retry(attempts=5, wait=0.5),  # any error, including a timeout or a dead process
    limit=Limit(1, key="{email}"),  # one charge at a time for each customer
    timeout=30,
)
async def charge(order_id: UUID, email: str) -> None:
    async with current_job().state.begin() as session:
        order = await session.get_one(Order, order_id)
        if order.status != "placed":
            return
        # A run can die between the charge and the commit. The next has the same id, so the
        # gateway knows not to charge again.
        await call_gateway(order.total, idempotency_key=f"charge-{current_job().id}")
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


gateway_charges: dict[str, Decimal] = {}


async def call_gateway(total: Decimal, *, idempotency_key: str) -> None:
    """Plays a slow payment provider that charges once per key, and refuses large sums at first."""
    await asyncio.sleep(0.2)
    if total > 100 and current_job().attempt == 1:
        raise GatewayBusy("try again shortly")
    gateway_charges.setdefault(idempotency_key, total)
