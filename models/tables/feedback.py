"""The ledger of tool outcomes."""

from sqlalchemy import REAL, Column, ForeignKey, Index, Integer, Text, text

from dokoro.models.tables import NOW_SQL, inherited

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
