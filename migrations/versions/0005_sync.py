"""This store's node, and how far it has read each shard."""

from alembic import op
from sqlalchemy import JSON, Column, Float, Integer, LargeBinary, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "sync_state",
        Column("id", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("url", "node", "default_node", "database")),
        *(Column(name, Float) for name in ("tried_at", "synced_at")),
        Column("error", Text),
    )
    op.create_table(
        "sync_shards",
        Column("name", Text, primary_key=True),
        Column("version", Text),
        *(Column(name, Integer, nullable=False) for name in ("size", "offset", "lines", "operations")),
        *(Column(name, LargeBinary, nullable=False) for name in ("head", "tail")),
        *(Column(name, Float) for name in ("changed_at", "arrived_at")),
        Column("problems", JSON, nullable=False),
        Column("clash", Text),
    )
    op.create_index("ix_conversation_summaries_origin", "conversation_summaries", ["origin"])
