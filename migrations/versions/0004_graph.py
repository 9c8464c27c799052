"""The graph's log of operations, observations, and the index of substrings."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, Integer, Text, text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("entities", Column("position", Integer))
    op.add_column("entities", Column("absent", Boolean))
    op.add_column("entity_relations", Column("position", Integer))
    op.add_column("entity_relations", Column("logged_to", Text))
    op.create_table(
        "observations",
        Column("id", Integer, primary_key=True),
        Column("entity_id", Integer, nullable=False, index=True),
        Column("content", Text, nullable=False),
        Column("position", Integer, nullable=False),
    )
    op.create_table(
        "graph_operations",
        Column("id", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("kind", "subject", "predicate", "object", "type")),
        *(Column(name, Boolean, nullable=False) for name in ("removes", "sole")),
        *(Column(name, Float, nullable=False) for name in ("at", "weight")),
        *(Column(name, Float) for name in ("since", "until")),
        *(Column(name, Text) for name in ("detail", "source", "agent", "node")),
        Column("seq", Integer),
        Column("hlc", Integer, nullable=False, index=True),
        Column("shard", Text, index=True),
    )
    op.create_index("ix_entities_name", "entities", ["name"])
    op.create_index("ix_entity_relations_ends", "entity_relations", ["source_id", "target_id"])
    op.create_index("ix_entities_updated", "entities", ["updated_at"])
    op.create_index(
        "ix_graph_operations_element", "graph_operations", ["subject", "kind", "predicate", "object"]
    )
    op.create_index("ix_graph_operations_origin", "graph_operations", ["node", "seq"], unique=True)
    for table, name, column, where in (
        ("entities", "unlogged", "id", "position IS NULL"),
        ("entities", "absent", "absent", "absent IS NOT NULL"),
        ("entity_relations", "unlogged", "id", "logged_to IS NOT coalesce(valid_to, '')"),
        ("graph_operations", "target", "object", "kind = 'relation'"),
        ("graph_operations", "sole", "subject", "sole"),
    ):
        op.create_index(f"ix_{table}_{name}", table, [column], sqlite_where=text(where))
    op.create_table(
        "graph_unindexed",
        Column("id", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("text", "type")),
        Column("entity_id", Integer, nullable=False),
    )
    op.execute(
        "CREATE VIRTUAL TABLE graph_substrings USING"
        " fts5(text, type, entity_id UNINDEXED, tokenize='trigram case_sensitive 1', columnsize=0)"
    )
