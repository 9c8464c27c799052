"""Documents, their tags and the TypeScript release's bookkeeping around them."""

from sqlalchemy import REAL, Column, ForeignKey, Index, Integer, Table, Text, text

from dokoro.models.tables import NOW_SQL, TimeText, inherited, metadata

docs = inherited(
    "docs",
    Column("id", Text, primary_key=True),
    Column("filepath", Text, nullable=False, unique=True),
    Column("title", Text, nullable=False),
    Column("content", Text),
    Column("doc_type", Text, nullable=False, server_default="issue"),
    Column("status", Text, nullable=False, server_default="inbox"),
    Column("prd_stage", Text),
    Column("priority", Text, server_default="medium"),
    *(Column(name, Integer) for name in ("time_estimated_min", "time_actual_min", "parallel_slot")),
    Column("created_at", TimeText, nullable=False, server_default=NOW_SQL),
    Column("updated_at", TimeText, nullable=False, server_default=NOW_SQL),
    *(Column(name, TimeText) for name in ("due_at", "completed_at")),
    *(Column(name, Integer) for name in ("gh_issue", "gh_pr")),
    *(Column(name, Text) for name in ("gh_repo", "embedding_id", "embedding_model")),
    Column("embedding_updated_at", TimeText),
    Column("metadata_json", Text),
    Column("content_hash", Text),
    Index("idx_docs_status", "status"),
    Index("idx_docs_type_status", "doc_type", "status"),
    Index("idx_docs_prd_stage", "prd_stage", sqlite_where=text("prd_stage IS NOT NULL")),
    Index("idx_docs_priority", "priority"),
    Index("idx_docs_dates", "created_at", "updated_at"),
    Index("idx_docs_due", "due_at", sqlite_where=text("due_at IS NOT NULL")),
    Index("idx_docs_slot", "parallel_slot", sqlite_where=text("parallel_slot IS NOT NULL")),
    Index("idx_docs_gh", "gh_issue", sqlite_where=text("gh_issue IS NOT NULL")),
    Index("idx_docs_content_hash", "content_hash"),
)

tags = inherited(
    "tags",
    Column("name", Text, nullable=False, unique=True),
    Column("color", Text),
    Column("description", Text),
    Column("parent_id", Integer, ForeignKey("tags.id")),
    Column("usage_count", Integer, server_default=text("0")),
    Column("created_at", TimeText, server_default=NOW_SQL),
    Index("idx_tags_name", "name"),
    autoincrement=True,
)

doc_tags = inherited(
    "doc_tags",
    Column("doc_id", Text, ForeignKey("docs.id", ondelete="CASCADE"), primary_key=True),
    Column("tag_id", Integer, ForeignKey("tags.id", ondelete="CASCADE"), primary_key=True),
    Column("source", Text, server_default="manual"),
    Column("confidence", REAL, server_default=text("1.0")),
    Column("created_at", TimeText, server_default=NOW_SQL),
    Index("idx_doc_tags_tag", "tag_id"),
    Index("idx_doc_tags_doc", "doc_id"),
)

# The SHA-256 of each text as the extraction rules last read it.
extractions = Table(
    "extractions",
    metadata,
    # A document's id, or `summary:<id>`.
    Column("source", Text, primary_key=True),
    Column("digest", Text, nullable=False),
)
