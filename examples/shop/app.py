"""Run it with: AIOQUEUE_DSN=embedded:.demo uvicorn examples.shop.app:app"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from decimal import Decimal
from typing import Annotated
from uuid import UUID

from fastapi import Depends, FastAPI, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker

from aioqueue import enqueue
from aioqueue.dashboard import dashboard
from examples.shop.models import Base, Order, engine_for
from examples.shop.tasks import Review, fulfil, jobs, reviewed

sessions = async_sessionmaker[AsyncSession](expire_on_commit=False)


@asynccontextmanager
async def database() -> AsyncIterator[None]:
    engine = engine_for(jobs.dsn)
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    sessions.configure(bind=engine)
    yield
    await engine.dispose()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with jobs, database(), jobs.running():
        yield


async def open_session() -> AsyncIterator[AsyncSession]:
    async with sessions() as session:
        yield session


SessionDep = Annotated[AsyncSession, Depends(open_session)]

app = FastAPI(lifespan=lifespan)
if password := os.environ.get("SHOP_ADMIN_PASSWORD"):
    app.mount("/jobs", dashboard(jobs, auth=("admin", password)))


class NewOrder(BaseModel):
    email: str
    country: str = Field(pattern="^[A-Z]{2}$")
    total: Decimal = Field(gt=0)


class OrderStatus(BaseModel):
    id: UUID
    status: str


@app.post("/orders", status_code=201)
async def place_order(new: NewOrder, session: SessionDep) -> OrderStatus:
    order = Order(email=new.email, country=new.country, total=new.total)
    session.add(order)
    await session.flush()
    await enqueue(fulfil.using(conn=session), order.id, order.email)
    await session.commit()  # the order and its job, or neither
    return OrderStatus(id=order.id, status=order.status)


async def find_order(order_id: UUID, session: SessionDep) -> Order:
    order = await session.get(Order, order_id)
    if order is None:
        raise HTTPException(404)
    return order


OrderDep = Annotated[Order, Depends(find_order)]


@app.get("/orders/{order_id}")
async def show_order(order: OrderDep) -> OrderStatus:
    return OrderStatus(id=order.id, status=order.status)


@app.post("/orders/{order_id}/review", status_code=202)
async def review_order(order: OrderDep, review: Review) -> None:
    """A real shop would let only its staff call this."""
    await reviewed.send(order.id, review)  # kept, if the job has not come to its wait yet
