"""Recording the outcome of a tool call."""

from dokoro.models.tables.feedback import agent_feedback
from dokoro.server.memory import times
from dokoro.server.memory.settings import Setting
from dokoro.server.memory.store.transactions import Writing

AUTO_FEEDBACK = Setting("auto_feedback", True, "Record the outcome and latency of every tool call.")

_INSERT = agent_feedback.insert()


def record_automatic(
    db: Writing,
    tool: str,
    outcome: str,
    *,
    latency_ms: int | None,
    error: str | None = None,
    at: float | None = None,
) -> None:
    """Record a call under the actor's name, which outlasts its connection."""
    if AUTO_FEEDBACK.get(db.root):
        row = {"agent_id": db.actor.name, "tool_name": tool, "outcome": outcome, "latency_ms": latency_ms}
        db.execute(_INSERT, row | {"error_message": db.clean(error), "recorded_at": times.sql(at or db.now)})
