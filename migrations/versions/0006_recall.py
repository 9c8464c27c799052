"""Recall: the log of changed rows that the index follows, marks on memories, and links between them."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, Integer, Text, UniqueConstraint, text

revision = "0006"
down_revision = "0005"

NOCASE = Text(collation="NOCASE")

# A table, the source of memories that it feeds, and its column that holds the source's key.
WATCHED = (
    ("conversation_summaries", "summary", "id"),
    ("handoffs", "handoff", "id"),
    ("shared_blocks", "block", "block_key"),
    ("shared_notes", "shared", "id"),
    ("docs", "doc", "id"),
    # A change to an observation also updates its entity's row.
    ("entities", "entity", "id"),
)


def upgrade() -> None:
    op.create_table(
        "recall_changes",
        Column("id", Integer, primary_key=True),
        Column("token", Integer, nullable=False, server_default=text("(random())")),
        Column("source", Text, nullable=False),
        Column("key", Text),
    )
    op.execute("INSERT INTO recall_changes (source) VALUES ('')")
    op.execute(
        "CREATE TRIGGER recall_changes_pruned AFTER INSERT ON recall_changes"
        " BEGIN DELETE FROM recall_changes WHERE id <= NEW.id - 1000; END"
    )
    for table, source, key in WATCHED:
        for event, rows in (("insert", ["NEW"]), ("update", ["OLD", "NEW"]), ("delete", ["OLD"])):
            changed = " UNION ".join(f"SELECT '{source}', {row}.{key}" for row in rows)
            op.execute(
                f"CREATE TRIGGER recall_{table}_{event} AFTER {event} ON {table}"
                f" BEGIN INSERT INTO recall_changes (source, key) {changed}; END"
            )
    op.create_table(
        "recall_marks",
        Column("memory_id", Text, primary_key=True),
        Column("version", Text, nullable=False, index=True),
        Column("pinned", Boolean, nullable=False),
        Column("retired", Boolean, nullable=False),
        Column("reinforced_at", Float),
    )
    op.create_table(
        "recall_feedback",
        Column("event_id", Text, primary_key=True),
        Column("memory_id", Text, nullable=False),
        Column("version", Text, nullable=False),
        Column("mark", Text, nullable=False),
        Column("agent_id", NOCASE, nullable=False),
        Column("at", Float, nullable=False),
    )
    op.create_table(
        "recall_links",
        Column("id", Integer, primary_key=True),
        Column("one_id", Text, nullable=False),
        Column("one_version", Text, nullable=False),
        Column("other_id", Text, nullable=False, index=True),
        Column("other_version", Text, nullable=False),
        Column("score", Float, nullable=False),
        Column("status", Text, nullable=False, index=True),
        Column("at", Float, nullable=False),
        UniqueConstraint("one_id", "other_id"),
    )
