"""A FastAPI application that writes a row and enqueues in one transaction, with any job queue."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI
from psycopg_pool import AsyncConnectionPool

from benchmarks.database import open_pool
from benchmarks.systems.actor import adapter_for
from benchmarks.systems.adapter import Adapter, Setup

Place = Callable[[int], Awaitable[None]]

CONNECTIONS = 16


async def _with_asyncpg(adapter: Adapter) -> Place:
    pool = await open_pool(adapter.setup.dsn, CONNECTIONS)

    async def place(number: int) -> None:
        async with pool.acquire() as connection, connection.transaction():
            await connection.execute("INSERT INTO orders (id) VALUES ($1)", number)
            await adapter.enqueue_on(connection, number)

    return place


async def _with_psycopg(adapter: Adapter) -> Place:
    pool = AsyncConnectionPool(adapter.setup.dsn, min_size=CONNECTIONS, open=False)
    await pool.open(wait=True)

    async def place(number: int) -> None:
        async with pool.connection() as connection:  # commits at its end
            await connection.execute("INSERT INTO orders (id) VALUES (%s)", [number])
            await adapter.enqueue_on(connection, number)

    return place


DRIVERS = {"asyncpg": _with_asyncpg, "psycopg": _with_psycopg}


async def _refuse(number: int) -> None:
    raise RuntimeError("The web process runs no jobs.")


def create_app() -> FastAPI:
    adapter = adapter_for(os.environ["SYSTEM"], Setup(os.environ["DSN"]), _refuse)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await adapter.connect(install=False)
        app.state.place = await DRIVERS[adapter.driver](adapter)
        yield

    app = FastAPI(lifespan=lifespan)

    @app.post("/orders/{number}")
    async def place_order(number: int) -> None:
        await app.state.place(number)

    return app
