"""Tables that only the TypeScript release uses. They are created and kept, so that it opens our stores."""

from sqlalchemy import Column, ForeignKey, Index, Integer, Text, text

from dokoro.models.tables import NOW_SQL, TimeText, inherited

schema_version = inherited(
    "schema_version",
    Column("version", Integer, primary_key=True),
    Column("applied_at", TimeText, server_default=NOW_SQL),
    Column("description", Text),
)

project = inherited(
    "project",
    Column("id", Text, primary_key=True, server_default="default"),
    *(Column(name, Text, nullable=False) for name in ("name", "root_path", "dokoro_path")),
    Column("created_at", TimeText, server_default=NOW_SQL),
    Column("updated_at", TimeText, server_default=NOW_SQL),
    Column("settings_json", Text),
)

users = inherited(
    "users",
    Column("name", Text, nullable=False, unique=True),
    Column("display_name", Text),
    Column("type", Text, nullable=False, server_default="human"),
    Column("email", Text),
    Column("avatar_url", Text),
    Column("created_at", TimeText, server_default=NOW_SQL),
    Column("last_active_at", TimeText),
    Column("settings_json", Text),
    autoincrement=True,
)

time_entries = inherited(
    "time_entries",
    Column("doc_id", Text, ForeignKey("docs.id", ondelete="CASCADE"), nullable=False),
    Column("user_id", Integer, ForeignKey("users.id")),
    Column("terminal_slot", Integer),
    Column("started_at", TimeText, nullable=False),
    Column("ended_at", TimeText),
    Column("duration_min", Integer),
    Column("status", Text, nullable=False, server_default="active"),
    Column("interruptions", Integer, server_default=text("0")),
    Column("notes", Text),
    Column("created_at", TimeText, server_default=NOW_SQL),
    Index("idx_time_doc", "doc_id"),
    Index("idx_time_date", text("date(started_at)")),
    Index("idx_time_user", "user_id"),
    Index("idx_time_slot", "terminal_slot"),
    Index("idx_time_status", "status"),
    autoincrement=True,
)

doc_vectors = inherited(
    "doc_vectors",
    Column("doc_id", Text, ForeignKey("docs.id", ondelete="CASCADE"), primary_key=True),
    Column("content_hash", Text, nullable=False),
    Column("token_count", Integer),
    Column("chunk_count", Integer, server_default=text("1")),
    Column("last_indexed", Text, nullable=False),
)

chunks = inherited(
    "chunks",
    Column("chunk_id", Text, primary_key=True),
    Column("doc_id", Text, ForeignKey("docs.id", ondelete="CASCADE"), nullable=False),
    *(
        Column(name, Integer, nullable=False)
        for name in ("chunk_index", "start_line", "end_line", "start_char", "end_char")
    ),
    Column("header_context", Text),
    Column("token_count", Integer),
)
