"""Events, file revisions, news, and who wrote what on which branch."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, Integer, Text, text

revision = "0002"
down_revision = "0001"

NOCASE = Text(collation="NOCASE")


def upgrade() -> None:
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True),
        Column("at", Float, nullable=False, index=True),
        Column("agent_id", NOCASE, nullable=False),
        Column("kind", Text, nullable=False),
        Column("subject", NOCASE, nullable=False, index=True),
        Column("message", Text, nullable=False),
        Column("other_agent", NOCASE),
        Column("branch", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_agent", "events", ["agent_id"])
    op.create_table(
        "file_revisions",
        Column("path", Text, primary_key=True),
        Column("revision", Integer, nullable=False),
        Column("digest", Text, nullable=False),
        Column("written_at", Float, nullable=False, index=True),
        Column("last_good", Text),
    )
    op.create_table(
        "agent_aliases", Column("alias", NOCASE, primary_key=True), Column("agent_id", NOCASE, nullable=False)
    )
    op.create_table(
        "agent_servers",
        Column("agent_id", NOCASE, primary_key=True),
        Column("server_id", Text, primary_key=True),
    )
    op.create_table(
        "news",
        Column("id", Integer, primary_key=True),
        Column("agent_id", NOCASE, nullable=False, index=True),
        Column("at", Integer, nullable=False),
        Column("topic", Text),
        Column("message", Text, nullable=False),
    )
    op.create_table(
        "claim_waits",
        Column("agent_id", NOCASE, primary_key=True),
        Column("path", Text, primary_key=True),
        Column("claim_key", Text, primary_key=True),
        Column("since", Integer, nullable=False),
    )
    for table in ("agent_presence", "file_claims", "handoffs", "conversation_summaries"):
        op.add_column(table, Column("branch", Text))
    op.add_column("agent_presence", Column("name", Text))
    op.add_column("agent_presence", Column("worktree", Text))
    op.create_index("idx_agent_presence_nocase", "agent_presence", [text("agent_id COLLATE NOCASE")])
    op.add_column("file_claims", Column("automatic", Boolean))
    wide = text("(file_path GLOB '*/' OR file_path GLOB '*[*?]*')")
    op.create_index("idx_file_claims_wide", "file_claims", ["released_at"], sqlite_where=wide)
    op.create_index("idx_file_claims_ended", "file_claims", [text("coalesce(released_at, expires_at)")])
    op.add_column("conversation_summaries", Column("agent_id", NOCASE))
    op.add_column("conversation_summaries", Column("merged_into", Integer))
    op.add_column("conversation_summaries", Column("origin", Text))
