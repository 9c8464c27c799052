"""Finding entities by any part of their text, in any letter case, through an FTS5 trigram index.

The index has a row for each observation, under its id, and for each entity, under the negative of its id.
"""

from collections.abc import Sequence

from sqlalchemy import Integer, TextualSelect, bindparam, column, table, text

from dokoro.server.memory.graph import operations
from dokoro.server.memory.store.prepared import Prepared
from dokoro.server.memory.store.transactions import Reading, Writing

_TRIGRAM = 3
_LONGEST_PHRASE = 48
#: SQLite's `instr` is quadratic, so only so many characters of a text are looked for.
LONGEST = 1000

_index = table("graph_substrings", *map(column, ("rowid", "text", "type", "entity_id")))
_PUT = Prepared(_index.insert().prefix_with("OR REPLACE"))
_DROP = Prepared(_index.delete().where(_index.c.rowid == bindparam("rowid")))


def put(
    db: Writing,
    *,
    entities: Sequence[tuple[int, str, str]] = (),
    observations: Sequence[tuple[int, int, str]] = (),
) -> None:
    """Index entities, as id, name and type, and observations, as id, entity id and content."""
    rows = [
        {"rowid": -number, "entity_id": number, "text": _folded(name), "type": _folded(kind)}
        for number, name, kind in entities
    ] + [
        {"rowid": number, "entity_id": entity, "text": _folded(content), "type": ""}
        for number, entity, content in observations
    ]
    _PUT.run_each(db, rows)


def drop(db: Writing, observation_ids: Sequence[int]) -> None:
    _DROP.run_each(db, [{"rowid": number} for number in observation_ids])


def anywhere(db: Reading, part: str) -> set[int]:
    """The ids of entities with this text in their name, their type or an observation."""
    return {number for (number,) in db.connection.exec_driver_sql(*_sql(db, part, names_only=False))}


def in_name(db: Reading, part: str) -> TextualSelect:
    """A query for the ids of entities with this text in their name."""
    sql, values = _sql(db, part, names_only=True)
    return text(sql).bindparams(**values).columns(column("id", Integer))


def _sql(db: Reading, part: str, *, names_only: bool) -> tuple[str, dict[str, str]]:
    part = _folded(part)[:LONGEST]
    # SQLite folds only ASCII, but a canonical name is in lower case already.
    named = "instr(lower(name), :part)" + " OR instr(canonical_name, :part)" * (not part.isascii())
    in_row = named if names_only else f"{named} OR instr(lower(type), :part)"
    is_short = len(part) < _TRIGRAM
    # A store with an empty log may be too old to have the index.
    if (is_short and names_only) or not operations.latest(db)[1]:
        return f"SELECT id FROM entities WHERE {in_row}", {"part": part}

    conditions, values = ["rowid < 0"] * names_only, {"part": part}
    if not is_short:
        conditions.append(f"{'text' if names_only else 'graph_substrings'} MATCH :phrase")
        values["phrase"] = '"' + part[:_LONGEST_PHRASE].replace('"', '""') + '"'
    if is_short or len(part) > _LONGEST_PHRASE:
        conditions.append("(instr(text, :part) OR instr(type, :part))")
    return (
        f"SELECT id FROM entities WHERE position IS NULL AND ({in_row}) UNION ALL"
        f" SELECT {'-rowid' if names_only else 'entity_id'} FROM graph_substrings"
        f" WHERE {' AND '.join(conditions)}"
    ), values


def _folded(words: str) -> str:
    # The tokenizer stops at a NUL.
    return words.lower().replace("\0", "\ufffd")
