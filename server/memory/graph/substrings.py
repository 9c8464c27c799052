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
#: SQLite's `instr` is quadratic, so only so many characters of a text are looked for.
LONGEST = 1000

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
    part = _folded(part)[:LONGEST]
    # SQLite folds only ASCII, but a canonical name is in lower case already.
    in_name = "instr(lower(name), :part)" + " OR instr(canonical_name, :part)" * (not part.isascii())
    in_row = in_name if names_only else f"{in_name} OR instr(lower(type), :part)"
    is_short = len(part) < _TRIGRAM
    # A store with an empty log may be too old to have the index.
    if (is_short and names_only) or not operations.latest(db)[1]:
        return _query(f"SELECT id FROM entities WHERE {in_row}").bindparams(part=part)

    conditions, values = ["rowid < 0"] * names_only, {"part": part}
    if not is_short:
        conditions.append(f"{'text' if names_only else 'graph_substrings'} MATCH :phrase")
        values["phrase"] = '"' + part[:_LONGEST_PHRASE].replace('"', '""') + '"'
    if is_short or len(part) > _LONGEST_PHRASE:
        conditions.append("(instr(text, :part) OR instr(type, :part))")
    return _query(
        f"SELECT id FROM entities WHERE position IS NULL AND ({in_row}) UNION ALL"
        f" SELECT {'-rowid' if names_only else 'entity_id'} FROM graph_substrings"
        f" WHERE {' AND '.join(conditions)}"
    ).bindparams(**values)


@cache
def _query(sql: str) -> TextualSelect:
    return text(sql).columns(column("id", Integer))


def _folded(words: str) -> str:
    # The tokenizer stops at a NUL.
    return words.lower().replace("\0", "\ufffd")
