"""Finding entities by any part of their text, in any letter case, through an FTS5 trigram index.

The index has a row for each observation, under its id, and for each entity, under the negative of its id.
"""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import Integer, TextualSelect, column, text

from dokoro.server.memory.graph import operations
from dokoro.server.memory.store.transactions import Reading, Writing

_TRIGRAM = 3
_LONGEST_PHRASE = 48

_PUT = text(
    "INSERT OR REPLACE INTO graph_substrings (rowid, text, type, entity_id)"
    " VALUES (:row, :text, :type, :entity)"
)
_DROP = text("DELETE FROM graph_substrings WHERE rowid = :row")


def put(
    db: Writing,
    *,
    entities: Sequence[tuple[int, str, str]] = (),
    observations: Sequence[tuple[int, int, str]] = (),
) -> None:
    """Index entities, as id, name and type, and observations, as id, entity id and content."""
    rows = [
        {"row": -number, "entity": number, "text": _folded(name), "type": _folded(kind)}
        for number, name, kind in entities
    ] + [
        {"row": number, "entity": entity, "text": _folded(content), "type": ""}
        for number, entity, content in observations
    ]
    if rows:
        db.execute(_PUT, rows)


def drop(db: Writing, observation_ids: Sequence[int]) -> None:
    db.execute(_DROP, [{"row": number} for number in observation_ids])


def matching(db: Reading, part: str, *, names_only: bool = False) -> TextualSelect:
    """A query for the ids of entities with this text in their name, their type or an observation."""
    part = _folded(part)
    # A store with an empty log may be too old to have the index.
    indexed, by_phrase = operations.latest(db)[1] > 0, len(part) >= _TRIGRAM
    phrase = '"' + part[:_LONGEST_PHRASE].replace('"', '""') + '"'
    query = _query(indexed, by_phrase, names_only)
    return query.bindparams(part=part, **({"phrase": phrase} if indexed and by_phrase else {}))


@cache
def _query(indexed: bool, by_phrase: bool, names_only: bool) -> TextualSelect:
    # SQLite folds only ASCII, but rows that are not indexed yet have a canonical name in lower case.
    sql = (
        "SELECT id FROM entities WHERE position IS NULL AND (instr(lower(name), :part)"
        f" OR instr(canonical_name, :part){'' if names_only else ' OR instr(lower(type), :part)'})"
    )
    if indexed:
        sql += " UNION SELECT entity_id FROM graph_substrings WHERE "
        sql += "graph_substrings MATCH :phrase AND " if by_phrase else ""
        sql += (
            "rowid < 0 AND instr(text, :part)" if names_only else "(instr(text, :part) OR instr(type, :part))"
        )
    return text(sql).columns(column("id", Integer))


def _folded(words: str) -> str:
    # The tokenizer stops at a NUL.
    return words.lower().replace("\0", "\ufffd")
