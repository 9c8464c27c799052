"""The graph in the shapes of the official memory server, and its three ways to read it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Integer, Row, bindparam, func, or_, select, text
from typing_extensions import TypedDict

from dokoro.models.tables.graph import UNLOGGED_RELATION, entities, entity_relations, observations
from dokoro.server.memory import times
from dokoro.server.memory.graph import inherited, operations, substrings
from dokoro.server.memory.graph.operations import Triple
from dokoro.server.memory.store.transactions import Reading


class Node(TypedDict):
    name: str
    entityType: str
    observations: list[str]


Edge = TypedDict("Edge", {"from": str, "to": str, "relationType": str})


class Graph(TypedDict):
    entities: list[Node]
    relations: list[Edge]


Rows = Sequence[Row[*tuple[Any, ...]]]

_entity, _relation = entities.c, entity_relations.c
_ids = bindparam("ids", type_=Integer, expanding=True)
_named = _entity.name.in_(bindparam("names", expanding=True))

_NODES = select(_entity.id, _entity.position, _entity.name, _entity.type).where(_entity.absent.is_(None))
_NODES_AT = _NODES.where(_entity.id.in_(_ids))
_NODES_NAMED = _NODES.where(_named)
_NOTES = (
    select(_entity.name, observations.c.content)
    .join_from(entities, observations, observations.c.entity_id == _entity.id)
    .where(_named)
    .order_by(observations.c.position, observations.c.content)
)
_EDGES = (
    select(
        *(_relation.id, _relation.position),
        *(inherited.source.c.name, _relation.relation_type, inherited.target.c.name),
    )
    .select_from(inherited.NAMED)
    .where(
        _relation.valid_from <= bindparam("now"), func.coalesce(_relation.valid_to, "~") > bindparam("now")
    )
)
_EDGES_AT = _EDGES.where(or_(_relation.source_id.in_(_ids), _relation.target_id.in_(_ids)))
_VERSION = select(
    select(operations.row.id)
    .where(operations.row.kind != "summary")
    .order_by(operations.row.id.desc())
    .limit(1)
    .scalar_subquery(),
    select(func.max(_entity.id)).scalar_subquery(),
    select(func.count() + func.count(_relation.valid_to)).where(text(UNLOGGED_RELATION)).scalar_subquery(),
)


def version(db: Reading) -> object:
    """A value that changes with the graph, also when the TypeScript release writes."""
    return tuple(db.execute(_VERSION).one())


def whole(db: Reading) -> Graph:
    return _graph(db, db.execute(_NODES).all(), db.execute(_EDGES, {"now": _now(db)}).all())


def search(db: Reading, query: str) -> Graph:
    """The entities with the text in their name, their type or an observation, and their relations."""
    if not query:
        return whole(db)
    chunks = operations.chunks(substrings.anywhere(db, query))
    found = _part(db, [one for ids in chunks for one in db.execute(_NODES_AT, {"ids": ids})])
    if len(part := query.lower()) <= substrings.LONGEST:
        return found
    texts = ((node["name"], node["entityType"], *node["observations"]) for node in found["entities"])
    return named(db, [each[0] for each in texts if any(part in one.lower() for one in each)])


def named(db: Reading, names: Collection[str]) -> Graph:
    chunks = operations.chunks(set(names))
    return _part(db, [one for chunk in chunks for one in db.execute(_NODES_NAMED, {"names": chunk})])


def as_edge(triple: Triple) -> Edge:
    return {"from": triple[0], "to": triple[2], "relationType": triple[1]}


def _now(db: Reading) -> str:
    return times.iso(operations.present(db))


def observations_of(db: Reading, names: Collection[str]) -> dict[str, list[str]]:
    noted = defaultdict(list)
    for chunk in operations.chunks(names):
        for name, content in db.execute(_NOTES, {"names": chunk}).all():
            noted[name].append(content)
    return noted


def _part(db: Reading, nodes: Rows) -> Graph:
    now, chunks = _now(db), operations.chunks(one.id for one in nodes)
    return _graph(
        db, nodes, [one for ids in chunks for one in db.execute(_EDGES_AT, {"ids": ids, "now": now})]
    )


def _graph(db: Reading, nodes: Rows, edges: Rows) -> Graph:
    # Of the TypeScript release's rows with one name, the first stands for all.
    first = {one[2]: one for one in sorted(nodes, key=itemgetter(0), reverse=True)}
    noted = observations_of(db, first)
    return Graph(
        entities=[
            Node(name=name, entityType=entity_type, observations=noted[name])
            for _, _, name, entity_type in sorted(first.values(), key=_created)
        ],
        relations=[
            as_edge(triple) for triple in dict.fromkeys(one[2:] for one in sorted(edges, key=_created))
        ],
    )


def _created(row: Row[*tuple[Any, ...]]) -> tuple[Any, ...]:
    """An order of creation that every node of a sync agrees on. Unlogged rows are the newest."""
    number, position, *names = row
    return position is None, position or number, names
