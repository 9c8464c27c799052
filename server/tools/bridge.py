"""The `bridge` tool set: other models' research and plans go in, and context for them comes out."""

from typing import Annotated, Any, Literal

from annotated_types import MinLen

from dokoro.server.memory import research
from dokoro.server.memory.plans import editing
from dokoro.server.memory.store.transactions import Writing
from dokoro.server.tools.replies import fields
from dokoro.server.tools.tool import tool

Source = Literal[
    "perplexity_ask",
    "perplexity_reason",
    "perplexity_research",
    "grok_reason",
    "grok_search",
    "openai_reason",
    "openai_search",
    "gemini_search",
    "gemini_analyze_code",
    "gemini_analyze_text",
]


@tool(idempotent=True, destructive=True)
def bridge_index_research(
    db: Writing, source: Source, query: str, content: str, metadata: dict[str, Any] | None = None
) -> str:
    """Keep another model's research for recall. It replaces an earlier one of that source and query."""
    doc_id, outcome = research.keep(db, source, query, content, metadata)
    return f"Research kept ({outcome}).\nDoc ID: {doc_id}"


@tool()
def bridge_import_plan(
    db: Writing,
    title: str,
    phases: Annotated[list[str], MinLen(1)],
    filepath: str | None = None,
    status: Literal["draft", "active"] = "active",
) -> str:
    """Make a plan with one item for each phase. filepath is only noted, never read."""
    plan = editing.create(
        db, title, phases, description=filepath and f"Imported from {filepath}", status=status
    )
    return fields("Plan imported.", **{"Plan ID": plan.id}, Status=plan.status, Phases=len(plan.items))
