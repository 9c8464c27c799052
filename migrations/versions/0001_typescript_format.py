"""The TypeScript release's format at its version 12, from nothing or from any earlier version.

That format can no longer change, so this revision takes it from the inherited tables.
"""

from alembic import op
from sqlalchemy import Column, Connection, Table, inspect
from sqlalchemy.schema import CreateColumn, CreateIndex, CreateTable

from dokoro.models.tables import every_table
from dokoro.models.tables.unused import schema_version, users

revision = "0001"
down_revision = None

USERS = {
    "human": ["user"],
    "ai": ["claude", "llm:qwen", "llm:llama", "llm:grok", "llm:gemini", "llm:gpt"],
    "system": ["system"],
}

INDEX_NEW = """INSERT INTO docs_fts (rowid, id, title, content, tags_text)
    SELECT new.rowid, new.id, new.title, new.content, group_concat(name, ' ')
    FROM doc_tags JOIN tags ON tags.id = tag_id WHERE doc_id = new.id;"""
UNINDEX_OLD = """INSERT INTO docs_fts (docs_fts, rowid, id, title, content)
    VALUES ('delete', old.rowid, old.id, old.title, old.content);"""
TOUCH = "UPDATE docs SET updated_at = CURRENT_TIMESTAMP WHERE id = {}.doc_id;"
TRIGGERS = {
    "docs_ai AFTER INSERT ON docs": INDEX_NEW,
    "docs_ad AFTER DELETE ON docs": UNINDEX_OLD,
    "docs_au AFTER UPDATE ON docs": UNINDEX_OLD + INDEX_NEW,
    "doc_tags_ai AFTER INSERT ON doc_tags": TOUCH.format("new"),
    "doc_tags_ad AFTER DELETE ON doc_tags": TOUCH.format("old"),
}
VIEWS = {
    "v_active_tasks": """SELECT docs.*,
        (SELECT group_concat(name) FROM doc_tags JOIN tags ON tags.id = tag_id
            WHERE doc_id = docs.id) AS tags,
        (SELECT sum(duration_min) FROM time_entries WHERE doc_id = docs.id) AS total_time_min,
        (SELECT count(*) FROM time_entries AS t
            WHERE doc_id = docs.id AND t.status = 'active') AS active_sessions
        FROM docs WHERE docs.status = 'active'""",
    "v_today_timeline": """SELECT time_entries.*, title, doc_type, priority, users.name AS user_name
        FROM time_entries JOIN docs ON docs.id = doc_id LEFT JOIN users ON users.id = user_id
        WHERE date(started_at) = date('now') ORDER BY started_at""",
    "v_prd_status": """SELECT prd_stage, count(*) AS count, group_concat(id) AS doc_ids
        FROM docs WHERE doc_type = 'prd' GROUP BY prd_stage""",
}


def upgrade() -> None:
    connection = op.get_bind()
    present = set(inspect(connection).get_table_names())
    for table in every_table():
        if table.info.get("inherited"):
            _complete(connection, table, table.name in present)
    op.execute("UPDATE OR IGNORE entities SET canonical_name = lower(name) WHERE canonical_name IS NULL")

    op.execute(
        "CREATE VIRTUAL TABLE IF NOT EXISTS docs_fts USING fts5(id, title, content, tags_text,"
        " content=docs, content_rowid=rowid, tokenize='porter unicode61')"
    )
    for when, body in TRIGGERS.items():
        op.execute(f"CREATE TRIGGER IF NOT EXISTS {when} BEGIN {body} END")
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW IF NOT EXISTS {name} AS {query}")

    if users.name not in present:
        seeds = [{"name": name, "type": kind} for kind, names in USERS.items() for name in names]
        connection.execute(users.insert(), seeds)
    versions = [{"version": version} for version in range(1, 13)]
    connection.execute(schema_version.insert().prefix_with("OR IGNORE"), versions)


def _complete(connection: Connection, table: Table, exists: bool) -> None:
    """Create the table, or whichever of its columns and indexes are missing."""
    columns = [column for column in table.columns if not column.info.get("added")]
    present = [found["name"] for found in inspect(connection).get_columns(table.name)] if exists else []
    if not exists:
        _create(connection, table, columns)
    elif "id" in table.c and "id" not in present:
        # Before version 2 a relation's key was its triple, and SQLite cannot add a key in place.
        kept = ", ".join(name for name in present if name in table.c)
        op.execute(f"CREATE TEMP TABLE keyless AS SELECT {kept} FROM {table.name}")
        op.drop_table(table.name)
        _create(connection, table, columns)
        op.execute(f"INSERT INTO {table.name} ({kept}) SELECT {kept} FROM keyless")
        op.execute("DROP TABLE keyless")
    else:
        for column in columns:
            if column.name not in present:
                op.execute(f"ALTER TABLE {table.name} ADD {CreateColumn(column).compile(connection)}")
    for index in table.indexes:
        if not index.info.get("added"):
            connection.execute(CreateIndex(index, if_not_exists=True))


def _create(connection: Connection, table: Table, columns: list[Column[object]]) -> None:
    statement = CreateTable(table)
    statement.columns = [CreateColumn(column) for column in columns]
    connection.execute(statement)
