from uuid import UUID, uuid7

from sqlalchemy import ARRAY, BigInteger, Double, ForeignKey
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Document(Base):
    __tablename__ = "documents"

    id: Mapped[UUID] = mapped_column(primary_key=True, default=uuid7)
    tenant: Mapped[str]
    name: Mapped[str]
    content: Mapped[bytes] = mapped_column(deferred=True)
    job_id: Mapped[int] = mapped_column(BigInteger)
    status: Mapped[str] = mapped_column(default="processing")
    """Then "indexed" or "failed"."""
    problem: Mapped[str | None]


class Passage(Base):
    __tablename__ = "passages"

    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    document_id: Mapped[UUID] = mapped_column(
        ForeignKey(Document.id, ondelete="CASCADE"), index=True
    )
    text: Mapped[str]
    vector: Mapped[list[float]] = mapped_column(ARRAY(Double))
