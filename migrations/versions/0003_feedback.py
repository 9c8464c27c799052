"""Rollups of the feedback ledger, and which texts the extraction rules have read."""

from alembic import op
from sqlalchemy import Column, Float, Integer, Text

revision = "0003"
down_revision = "0002"

COUNTS = ("total", "success", "failure", "partial", "rejected", "timeout", "latencies", "confidences")
SUMS = ("latency_sum", "confidence_sum", "weight_7", "won_7", "weight_14", "won_14", "weight_30", "won_30")
INVALIDATING = {
    "feedback_rollups_ad": "DELETE",
    "feedback_rollups_au": "UPDATE OF agent_id, tool_name, outcome, confidence, latency_ms, recorded_at",
}


def upgrade() -> None:
    op.create_table(
        "feedback_rollups",
        Column("agent_id", Text(collation="NOCASE"), primary_key=True),
        Column("tool_name", Text, primary_key=True),
        Column("last_id", Integer, nullable=False, index=True),
        Column("as_of", Float, nullable=False),
        *(Column(name, Integer, nullable=False) for name in COUNTS),
        *(Column(name, Float, nullable=False) for name in SUMS),
        sqlite_with_rowid=False,
    )
    for name, change in INVALIDATING.items():
        op.execute(
            f"CREATE TRIGGER {name} AFTER {change} ON agent_feedback BEGIN DELETE FROM feedback_rollups; END"
        )
    op.create_table(
        "extractions",
        Column("source", Text, primary_key=True),
        Column("digest", Text, nullable=False),
    )
