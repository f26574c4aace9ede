from decimal import Decimal
from uuid import UUID, uuid4

from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[UUID] = mapped_column(primary_key=True, default=uuid4)
    email: Mapped[str]
    country: Mapped[str]
    total: Mapped[Decimal]
    status: Mapped[str] = mapped_column(default="placed")


def engine_for(dsn: str) -> AsyncEngine:
    return create_async_engine("postgresql+asyncpg://", connect_args={"dsn": dsn})
