"""Writing the episodic layer: summaries of sessions and of weeks."""

from typing import Annotated

from annotated_types import Ge

from dokoro.server.memory import summaries
from dokoro.server.memory.store.transactions import Writing
from dokoro.server.memory.text import one_line
from dokoro.server.tools.tool import tool

Count = Annotated[int, Ge(0)]


@tool()
def dokoro_session_summary_add(
    db: Writing,
    session_id: str,
    ai_model: str,
    summary: str,
    key_decisions: list[str] | None = None,
    key_topics: list[str] | None = None,
    message_count: Count | None = None,
    token_count: Count | None = None,
) -> str:
    """Record what this session did and why, for later recall. Call it before you stop."""
    added = summaries.add(
        db,
        session_id,
        ai_model,
        summary,
        decisions=key_decisions or (),
        topics=key_topics or (),
        message_count=message_count,
        token_count=token_count,
    )
    compacted = f" (compacted {added.compacted} summaries, ~{added.tokens} tokens)" if added.compacted else ""
    return f"summary recorded for session {one_line(session_id)}{compacted}"
