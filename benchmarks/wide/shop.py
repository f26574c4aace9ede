"""A small FastAPI application that enqueues inside its SQLAlchemy transactions."""

import os

from fastapi import FastAPI
from sqlalchemy import Column, Integer, MetaData, Table, insert
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

from aioqueue import AioQueue, Worker, enqueue

metadata = MetaData()
orders = Table("orders", metadata, Column("id", Integer, primary_key=True))
CONNECTIONS = 16


class Shop:
    def __init__(self, dsn: str) -> None:
        self.jobs = AioQueue(dsn, workers=[Worker(concurrency=100)])
        self.receipts: list[int] = []
        url = dsn.replace("postgresql://", "postgresql+asyncpg://")
        self._engine = create_async_engine(url, pool_size=CONNECTIONS)
        self._sessions = async_sessionmaker(self._engine)

        @self.jobs.task(name="send_receipt")
        async def send_receipt(order_id: int) -> None:
            self.receipts.append(order_id)

        self.send_receipt = send_receipt

    async def install(self) -> None:
        await self.jobs.migrate()
        async with self._engine.begin() as connection:
            await connection.run_sync(metadata.create_all)

    async def place_order(self, with_job: bool) -> None:
        async with self._sessions.begin() as session:
            order_id = await session.scalar(insert(orders).returning(orders.c.id))
            if with_job:
                await enqueue(self.send_receipt.using(conn=session), order_id)


def create_app() -> FastAPI:
    shop = Shop(os.environ["AIOQUEUE_DSN"])
    app = FastAPI(lifespan=shop.jobs.lifespan)

    @app.post("/orders")
    async def place_order(with_job: bool) -> None:
        await shop.place_order(with_job)

    @app.get("/receipts/count")
    async def count_receipts() -> int:
        return len(shop.receipts)

    @app.get("/receipts")
    async def list_receipts() -> list[int]:
        return shop.receipts

    return app
