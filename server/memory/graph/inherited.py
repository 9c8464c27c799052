"""Rows that the TypeScript release wrote, before the migration or since. They are in no log as yet."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import Row, bindparam, exists, func, select, text

from dokoro.models.tables.graph import UNLOGGED_RELATION, entities, entity_relations
from dokoro.server.memory import times
from dokoro.server.memory.graph import operations, substrings
from dokoro.server.memory.graph.operations import Operation
from dokoro.server.memory.store.prepared import Prepared
from dokoro.server.memory.store.transactions import Reading, Writing

_entity, _relation = entities.c, entity_relations.c
source, target = entities.alias("source"), entities.alias("target")
#: Relations with the entities at their ends.
NAMED = entity_relations.join(source, source.c.id == _relation.source_id).join(
    target, target.c.id == _relation.target_id
)

_NEW_ENTITY, _NEW_RELATION = _entity.position.is_(None), text(UNLOGGED_RELATION)
_ANY = Prepared(select(exists().where(_NEW_ENTITY) | select(_relation.id).where(_NEW_RELATION).exists()))
_ENTITIES = select(entities).where(_NEW_ENTITY).order_by(_entity.id)
_RELATIONS = (
    select(entity_relations, source.c.name.label("subject"), target.c.name.label("object"))
    .select_from(NAMED)
    .where(_NEW_RELATION)
)
_ids = select(_entity.id).where(_entity.name.in_(bindparam("names", expanding=True)))
_RELATIONS_AT = _RELATIONS.where(_relation.source_id.in_(_ids) | _relation.target_id.in_(_ids))
_PLACE_ENTITY = Prepared(entities.update().where(_entity.id == bindparam("row")), "position")
_PLACE_RELATION = Prepared(entity_relations.update().where(_relation.id == bindparam("row")), "position")
_MARK = entity_relations.update().where(_NEW_RELATION).values(logged_to=func.coalesce(_relation.valid_to, ""))


def waiting(db: Reading) -> bool:
    return bool(_ANY.run(db).fetchone()[0])


def adopt(db: Writing) -> None:
    """Log them, dated as they are, so that later changes build on them and sync carries them."""
    if not waiting(db):
        return
    rows = db.execute(_ENTITIES).all()
    named = select(_entity.name).where(~_NEW_ENTITY, _entity.absent.is_(None))
    seen = set(db.execute(named).scalars())
    found, namesakes = [], []
    for one in rows:
        # A name is one entity to us. That release may have a row for each type.
        if one.name in seen:
            namesakes.append({"row": one.id, "position": 0})
        else:
            found.append(_added(db, one))
        seen.add(one.name)
    hlc, last_id = operations.latest(db)
    logged = operations.timed(_in_order([*found, *_changes(db, db.execute(_RELATIONS))]), hlc)
    for kind, place in (("entity", _PLACE_ENTITY), ("relation", _PLACE_RELATION)):
        added = (one for one in logged if one.kind == kind and not one.removes)
        place.run_each(db, ({"row": one.id, "position": one.hlc} for one in added))
    _PLACE_ENTITY.run_each(db, namesakes)
    db.execute(_MARK)
    substrings.put(db, entities=[(one.id, one.name, one.type) for one in rows])
    operations.append(db, logged, last_id)


def unlogged_relations(db: Reading, names: Collection[str] | None = None) -> list[Operation]:
    """The operations that `adopt` would log for all relations, or for those with one of the names."""
    if not waiting(db):
        return []
    if names is None:
        rows = db.execute(_RELATIONS).all()
    else:
        chunks = operations.chunks(names)
        rows = list({one: None for chunk in chunks for one in db.execute(_RELATIONS_AT, {"names": chunk})})
    return operations.timed(_in_order(list(_changes(db, rows))), operations.latest(db)[0])


def unlogged_entities(db: Reading) -> list[Operation]:
    added = [_added(db, one) for one in db.execute(_ENTITIES)]
    return operations.timed(_in_order(added), operations.latest(db)[0])


def _in_order(found: list[Operation]) -> list[Operation]:
    return sorted(found, key=lambda one: (one.at, not one.removes, one.id))


def _created(db: Reading, row: Row[*tuple[Any, ...]]) -> float:
    return max(0, min(times.stored(str(row.created_at)) or 0, db.now))


def _added(db: Reading, row: Row[*tuple[Any, ...]]) -> Operation:
    return Operation(
        "entity", row.name, at=_created(db, row), type=row.type, detail=row.description, id=row.id
    )


def _changes(db: Reading, rows: Iterable[Row[*tuple[Any, ...]]]) -> Iterator[Operation]:
    for row in rows:
        created, end = _created(db, row), times.stored(row.valid_to)
        if end is None and row.valid_to is not None:
            end = created
        weight = 1.0 if row.weight is None else row.weight
        stated = Operation("relation", row.subject, row.relation_type, row.object, weight=weight, id=row.id)
        # That release closes a window at the moment when it learns of the successor.
        closed_later = end is not None and (row.logged_to is not None or created < end <= db.now)
        if row.logged_to is None:
            yield stated._replace(
                at=created, since=times.stored(row.valid_from), until=None if closed_later else end
            )
        if end is not None and closed_later:
            yield stated._replace(removes=True, at=min(end, db.now), since=end)
