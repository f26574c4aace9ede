"""Documents and their passages"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "documents",
        sa.Column("id", sa.Uuid, primary_key=True),
        sa.Column("tenant", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("job_id", sa.BigInteger, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("problem", sa.String),
    )
    document = sa.ForeignKey("documents.id", ondelete="CASCADE")
    op.create_table(
        "passages",
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("document_id", sa.Uuid, document, nullable=False, index=True),
        sa.Column("text", sa.String, nullable=False),
        sa.Column("vector", sa.ARRAY(sa.Double), nullable=False),
    )


def downgrade() -> None:
    op.drop_table("passages")
    op.drop_table("documents")
