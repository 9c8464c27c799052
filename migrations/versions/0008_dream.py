"""Dream jobs, and the history of the pages."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, Integer, LargeBinary, Text

revision = "0008"
down_revision = "0007"

NOCASE = Text(collation="NOCASE")


def upgrade() -> None:
    op.create_table(
        "dream_jobs",
        Column("id", Text, primary_key=True),
        Column("agent_id", NOCASE, nullable=False),
        Column("server_id", Text),
        Column("dry_run", Boolean, nullable=False),
        Column("step", Text, nullable=False),
        Column("touched_at", Float, nullable=False),
        Column("state_json", Text, nullable=False),
    )
    op.create_table(
        "dream_runs",
        Column("number", Integer, primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        Column("kind", Text, nullable=False),
        Column("status", Text, nullable=False, index=True),
        Column("agent_id", NOCASE, nullable=False),
        Column("created_at", Float, nullable=False),
        Column("summary", Text, nullable=False),
        Column("staged_because", Text),
        Column("undoes", Text),
        Column("decided_at", Float),
        Column("decided_by", NOCASE),
        Column("unwritten", Boolean, nullable=False, index=True),
        Column("notes_taken_json", Text, nullable=False),
        Column("notes_added_json", Text, nullable=False),
    )
    op.create_table(
        "dream_changes",
        Column("run_id", Text, primary_key=True),
        Column("path", Text, primary_key=True),
        Column("before", LargeBinary),
        Column("after", LargeBinary),
        Column("evidence_json", Text, nullable=False),
    )
    op.create_table(
        "dream_progress",
        Column("run_id", Text, primary_key=True),
        Column("harness", Text, primary_key=True),
        Column("session", Text, primary_key=True),
        Column("first", Integer, nullable=False),
        Column("last", Integer, nullable=False),
        Column("characters", Integer, nullable=False),
        Column("version", Text),
    )
    op.create_table(
        "dream_links", Column("page", Text, primary_key=True), Column("target", Text, primary_key=True)
    )
    op.create_table(
        "dream_reads", Column("page", Text, primary_key=True), Column("reads", Integer, nullable=False)
    )
