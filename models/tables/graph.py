"""The entity graph."""

from sqlalchemy import REAL, Column, ForeignKey, Index, Integer, Text, UniqueConstraint, text

from dokoro.models.tables import NOW_ISO, NOW_SQL, TimeText, inherited

entities = inherited(
    "entities",
    Column("type", Text, nullable=False),
    Column("name", Text, nullable=False),
    *(Column(name, Text) for name in ("canonical_name", "description", "metadata_json")),
    Column("created_at", TimeText, server_default=NOW_SQL),
    Column("updated_at", TimeText, server_default=NOW_SQL),
    UniqueConstraint("type", "canonical_name"),
    Index("idx_entity_type", "type"),
    Index("idx_entity_canonical", "canonical_name"),
    autoincrement=True,
)

doc_entities = inherited(
    "doc_entities",
    Column("doc_id", Text, ForeignKey("docs.id", ondelete="CASCADE"), primary_key=True),
    Column("entity_id", Integer, ForeignKey("entities.id", ondelete="CASCADE"), primary_key=True),
    Column("relation_type", Text, primary_key=True),
    Column("context", Text),
    Column("confidence", REAL, server_default=text("1.0")),
    Column("created_at", TimeText, server_default=NOW_SQL),
    Index("idx_doc_entity_doc", "doc_id"),
    Index("idx_doc_entity_entity", "entity_id"),
)

entity_relations = inherited(
    "entity_relations",
    Column("source_id", Integer, nullable=False),
    Column("target_id", Integer, nullable=False),
    Column("relation_type", Text, nullable=False),
    Column("weight", REAL, server_default=text("1.0")),
    Column("metadata_json", Text),
    Column("valid_from", Text, nullable=False, server_default=NOW_ISO),
    Column("valid_to", Text),
    Column("created_at", Text, server_default=NOW_ISO),
    Index(
        "uq_entity_rel_open",
        *("source_id", "target_id", "relation_type"),
        unique=True,
        sqlite_where=text("valid_to IS NULL"),
    ),
    Index("idx_entity_rel_temporal", "source_id", "valid_from", "valid_to"),
    Index("idx_entity_rel_source", "source_id"),
    Index("idx_entity_rel_target", "target_id"),
    Index("idx_entity_rel_valid_to", "valid_to"),
    autoincrement=True,
)
