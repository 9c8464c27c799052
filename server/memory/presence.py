"""Who is here: identities, heartbeats and the four states."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, bindparam, func, literal_column, select

from dokoro.models.tables.coordination import (
    agent_aliases,
    agent_presence,
    agent_servers,
    claim_waits,
    file_claims,
    news,
)
from dokoro.server.memory import servers, times
from dokoro.server.memory.actor import Actor, same_agent
from dokoro.server.memory.errors import Invalid
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.store.transactions import Reading, Writing
from dokoro.server.memory.text import one_line
from dokoro.server.memory.times import DAY

LIVE_SECONDS = 900
MAX_ID_LENGTH = 200
_FORGET_AFTER = 7 * DAY
_CLOCK_SLACK = 60

State = Literal["live", "stale", "unknown", "crashed"]

_row = agent_presence.c
_KNOWN_AS = func.coalesce(
    select(agent_aliases.c.agent_id).where(agent_aliases.c.alias == bindparam("id")).scalar_subquery(),
    select(_row.agent_id).where(_row.agent_id.collate("NOCASE") == bindparam("id")).scalar_subquery(),
)
_SPELLING = select(_KNOWN_AS)
_LAST_BEAT = select(
    _row.last_heartbeat, _row.branch, _row.worktree, servers.is_attached(_row.agent_id)
).where(_row.agent_id == bindparam("id"), _row.agent_id == _KNOWN_AS)
_BEAT = agent_presence.update().where(_row.agent_id == bindparam("id"))


@dataclass(frozen=True, slots=True)
class Agent:
    id: str
    state: State
    status: str
    focus: str | None
    session_id: str | None
    last_heartbeat: int
    heartbeat_seq: int
    branch: str | None
    worktree: str | None


def checked_id(agent_id: str) -> str:
    """An id as a caller gave it, fit to stand in any line."""
    if len(agent_id) > MAX_ID_LENGTH or not (cleaned := one_line(agent_id, MAX_ID_LENGTH)):
        raise Invalid(f"An agent id must have 1 to {MAX_ID_LENGTH} characters.")
    return cleaned


def resolve(db: Reading, agent_id: str) -> str:
    """The id as the store knows it: in its first spelling, and after any renaming."""
    if known := db.execute(_SPELLING, {"id": agent_id}).scalar():
        return str(known)
    if agent_id.isascii():
        return agent_id
    # NOCASE folds ASCII only.
    ids = db.execute(select(_row.agent_id)).scalars()
    return next((known for known in ids if same_agent(known, agent_id)), agent_id)


def lasting_name(db: Reading) -> str:
    """The actor's name, also when it repeats on a new connection an id that was generated for it."""
    return db.execute(select(_row.name).where(_row.agent_id == db.actor.id)).scalar() or db.actor.name


def own_ids(db: Reading) -> set[str]:
    """The case-folded ids under which the actor's work may be stored."""
    aliases = select(agent_aliases.c.alias).where(agent_aliases.c.agent_id == db.actor.id)
    ids = (db.actor.id, db.actor.formerly, *db.execute(aliases).scalars())
    return {one.casefold() for one in ids if one}


@contextmanager
def acting(store: Store, actor: Actor, *, wait: float | None = None) -> Iterator[Writing]:
    """A write by an agent, which is also its heartbeat."""
    with store.write(actor, wait=wait) as db:
        heartbeat(db)
        yield db


@contextmanager
def looking(store: Store, actor: Actor) -> Iterator[Reading]:
    """A read by an agent, under the id that the store knows it by."""
    with store.read(actor) as db:
        _settle_identity(db)
        yield db


def heartbeat(db: Writing) -> None:
    actor = db.actor
    beat = {"last_heartbeat": int(db.now), "branch": actor.branch, "worktree": actor.worktree}
    last = db.execute(_LAST_BEAT, {"id": actor.id, "server": actor.server_id}).first()
    if last == (*beat.values(), True) and not actor.formerly:
        return  # a burst of calls beats once a second
    if last and (step := last.last_heartbeat - db.now) > _CLOCK_SLACK:
        db.notices.append(
            f"The clock has stepped back by {times.brief(step)}. Earlier leases last that much longer."
        )
    _settle_identity(db)
    actor = db.actor
    if actor.formerly:
        rename(db, actor.formerly, actor.id)
    if not db.execute(_BEAT, {"id": actor.id} | beat).rowcount:
        _forget_the_long_gone(db)
        db.execute(agent_presence.insert(), {"agent_id": actor.id, "name": actor.name} | beat)
    servers.attach(db)


def rename(db: Writing, generated: str, chosen: str) -> None:
    """Make an agent that had a generated id and the one it then chose into one agent."""
    if same_agent(generated, chosen) or not same_agent(resolve(db, generated), generated):
        return
    db.execute(agent_aliases.insert().values(alias=generated, agent_id=chosen))
    for table in (agent_aliases, agent_presence, agent_servers, file_claims, claim_waits, news):
        moved = table.update().prefix_with("OR IGNORE").where(table.c.agent_id == generated)
        db.execute(moved.values(agent_id=chosen))
        db.execute(table.delete().where(table.c.agent_id == generated))
    db.execute(_BEAT, {"id": chosen, "name": chosen})


def ping(
    db: Writing, *, status: str | None = None, focus: str | None = None, session_id: str | None = None
) -> None:
    """An explicit heartbeat. Fields that it omits are kept, and an empty text clears one."""
    heartbeat(db)
    given = {"status": status, "current_focus": db.clean(focus, "current_focus"), "session_id": session_id}
    values = {name: value or None for name, value in given.items() if value is not None}
    db.execute(_BEAT.values(heartbeat_seq=_row.heartbeat_seq + 1, **values), {"id": db.actor.id})


def last_heartbeat(agent_id: ColumnElement[Any]) -> ColumnElement[Any]:
    """In SQL: when the agent in this column was last heard, NULL if never."""
    matches = _row.agent_id.collate("NOCASE") == agent_id
    return select(func.max(_row.last_heartbeat)).where(matches).scalar_subquery()


def is_stale(agent_id: ColumnElement[Any], now: Any) -> ColumnElement[bool]:
    """In SQL: heard once, but not for a long time. An agent that was never heard is not stale."""
    return func.coalesce(last_heartbeat(agent_id) + LIVE_SECONDS < now, False)


def state(agent_id: str, heard: int | None, now: float, crashed: set[str]) -> State:
    if agent_id.casefold() in crashed:
        return "crashed"
    if heard is None:
        return "unknown"
    return "live" if int(now) - heard <= LIVE_SECONDS else "stale"


def state_of(db: Reading, agent_id: str) -> State:
    known = resolve(db, agent_id)
    heard = db.execute(select(_row.last_heartbeat).where(_row.agent_id == known)).scalar()
    return state(known, heard, db.now, servers.crashed_agents(db))


def agents(db: Reading, *, within: int | None = None) -> list[Agent]:
    """Agents by their latest heartbeat, or only those heard `within` so many seconds."""
    query = select(agent_presence).order_by(_row.last_heartbeat.desc(), literal_column("agent_id"))
    if within is not None:
        query = query.where(_row.last_heartbeat >= int(db.now) - within)
    crashed = servers.crashed_agents(db)
    return [
        Agent(
            id=row.agent_id,
            state=state(row.agent_id, row.last_heartbeat, db.now, crashed),
            status=row.status,
            focus=row.current_focus,
            session_id=row.session_id,
            last_heartbeat=row.last_heartbeat,
            heartbeat_seq=row.heartbeat_seq,
            branch=row.branch,
            worktree=row.worktree,
        )
        for row in db.execute(query)
    ]


def count_live(db: Reading) -> int:
    return db.count(agent_presence, _row.last_heartbeat >= int(db.now) - LIVE_SECONDS)


def _settle_identity(db: Reading) -> None:
    known = resolve(db, db.actor.id)
    if known != db.actor.id:
        db.actor = replace(db.actor, id=known, name=known)


def _forget_the_long_gone(db: Writing) -> None:
    """Every connection may bring a new generated id, so old ones that hold nothing are dropped."""
    holders = select(file_claims.c.agent_id).where(file_claims.c.released_at.is_(None))
    gone = (_row.last_heartbeat < db.now - _FORGET_AFTER) & (_row.name != _row.agent_id)
    gone &= _row.agent_id.not_in(holders)
    for table in (agent_servers, news):
        db.execute(table.delete().where(table.c.agent_id.in_(select(_row.agent_id).where(gone))))
    db.execute(agent_presence.delete().where(gone))
    servers.tidy(db)
