"""The sessions that hooks report."""

from alembic import op
from sqlalchemy import Boolean, Column, Integer, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "host_sessions",
        Column("session", Text, primary_key=True),
        Column("started_at", Integer, nullable=False),
        Column("after_event", Integer, nullable=False),
    )
    op.create_table(
        "session_names",
        Column("session", Text, primary_key=True),
        Column("agent_id", Text(collation="NOCASE"), primary_key=True),
    )
    op.create_table(
        "session_files",
        Column("session", Text, primary_key=True),
        Column("path", Text, primary_key=True),
        Column("done", Boolean, nullable=False),
    )
    op.create_table(
        "hook_events",
        Column("key", Text, primary_key=True),
        Column("at", Integer, nullable=False, index=True),
    )
