"""The ledger of tool outcomes."""

from sqlalchemy import REAL, Column, Float, ForeignKey, Index, Integer, Table, Text, text

from dokoro.models.tables import NOW_SQL, AgentId, inherited, metadata

agent_feedback = inherited(
    "agent_feedback",
    *(Column(name, Text, nullable=False) for name in ("agent_id", "tool_name", "outcome")),
    Column("confidence", REAL, server_default=text("1.0")),
    Column("latency_ms", Integer),
    Column("error_message", Text),
    Column("doc_id", Text, ForeignKey("docs.id", ondelete="SET NULL")),
    Column("session_id", Text, ForeignKey("sessions.id", ondelete="SET NULL")),
    Column("metadata_json", Text),
    Column("recorded_at", Text, nullable=False, server_default=NOW_SQL),
    Index("idx_feedback_tool", "tool_name"),
    Index("idx_feedback_agent", "agent_id"),
    Index("idx_feedback_outcome", "outcome"),
    Index("idx_feedback_session", "session_id"),
    Index("idx_feedback_recorded", "recorded_at"),
    Index("idx_feedback_agent_tool_time", "agent_id", "tool_name", "recorded_at"),
    autoincrement=True,
)

#: The half-lives, in days, for which decayed counts are rolled up.
HALF_LIVES = (7, 14, 30)
OUTCOMES = ("success", "failure", "partial", "rejected", "timeout")

# Derived. Triggers empty it when a row of the ledger is changed or deleted.
feedback_rollups = Table(
    "feedback_rollups",
    metadata,
    Column("agent_id", AgentId, primary_key=True),
    Column("tool_name", Text, primary_key=True),
    Column("last_id", Integer, nullable=False, index=True),
    # The moment to which the weights are decayed.
    Column("as_of", Float, nullable=False),
    *(Column(name, Integer, nullable=False) for name in ("total", *OUTCOMES, "latencies", "confidences")),
    *(Column(name, Float, nullable=False) for name in ("latency_sum", "confidence_sum")),
    *(Column(f"{name}_{days}", Float, nullable=False) for days in HALF_LIVES for name in ("weight", "won")),
    sqlite_with_rowid=False,
)
