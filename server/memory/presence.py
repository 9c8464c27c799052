"""Who is here: heartbeats and the four states."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from sqlalchemy import ColumnElement, Text, and_, bindparam, exists, func, select

from dokoro.models.tables.coordination import (
    agent_aliases,
    agent_presence,
    agent_servers,
    file_claims,
    news,
)
from dokoro.server.memory import identity, servers, times
from dokoro.server.memory.actor import Actor
from dokoro.server.memory.hooks import spool
from dokoro.server.memory.store.prepared import Prepared
from dokoro.server.memory.store.store import Store
from dokoro.server.memory.store.transactions import Reading, Writing
from dokoro.server.memory.times import DAY

LIVE_SECONDS = 900
_FORGET_AFTER = 7 * DAY
_CLOCK_SLACK = 60

State = Literal["live", "stale", "unknown", "crashed"]

_row = agent_presence.c
_alias = agent_aliases.c
# Nothing is left to note: the agent's server is known, and so are its other ids.
_IS_SETTLED = and_(
    servers.is_attached(_row.agent_id),
    *(
        other.is_(None) | exists().where(_alias.alias == other, _alias.agent_id == _row.agent_id)
        for other in (bindparam("formerly", type_=Text), bindparam("session", type_=Text))
    ),
)
_LAST_BEAT = Prepared(
    select(_row.last_heartbeat, _row.branch, _row.worktree, _IS_SETTLED).where(
        _row.agent_id == bindparam("id"), _row.agent_id == identity.KNOWN_AS
    )
)
_BEAT = agent_presence.update().where(_row.agent_id == bindparam("id"))
_LATE_BEAT = _BEAT.values(last_heartbeat=func.max(_row.last_heartbeat, bindparam("at")))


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
        identity.settle(db)
        yield db


def heartbeat(db: Writing, *, late: bool = False) -> None:
    """A `late` one has waited in the spool, and must not undo a newer one."""
    actor = db.actor
    place = {"branch": actor.branch, "worktree": actor.worktree}
    beat = {"last_heartbeat": int(db.now)} | place
    ids = {"id": actor.id, "server": actor.server_id, "formerly": actor.formerly, "session": actor.session}
    last = _LAST_BEAT.run(db, ids).fetchone()
    if last == (*beat.values(), True):
        return  # a burst of calls beats once a second
    if last and (step := last[0] - db.now) > _CLOCK_SLACK:
        db.notices.append(
            f"The clock has stepped back by {times.brief(step)}. Earlier leases last that much longer."
        )
    identity.settle(db)
    actor = db.actor
    if actor.formerly:
        identity.rename(db, actor.formerly, actor.id)
    if actor.session:
        identity.name_session(db, actor.session, actor.id)
    update, values = (_LATE_BEAT, {"at": int(db.now)} | place) if late else (_BEAT, beat)
    if not db.execute(update, {"id": actor.id} | values).rowcount:
        _forget_the_long_gone(db)
        db.execute(agent_presence.insert(), {"agent_id": actor.id, "name": actor.name} | beat)
    servers.attach(db)


def describe(db: Writing, **columns: str) -> None:
    """Set what the actor's presence says, without a ping."""
    db.execute(_BEAT, {"id": db.actor.id} | columns)


def focus(db: Reading) -> str | None:
    return db.execute(select(_row.current_focus).filter_by(agent_id=db.actor.id)).scalar()


def ping(
    db: Writing, *, status: str | None = None, focus: str | None = None, session_id: str | None = None
) -> None:
    """An explicit heartbeat. Fields that it omits are kept, and an empty text clears one."""
    heartbeat(db)
    given = {"status": status, "current_focus": focus, "session_id": session_id}
    values = {name: db.clean(value, name) or None for name, value in given.items() if value is not None}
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


class Pulses:
    """What the rows do not show: crashes, and the heartbeats of hooks that no writer has taken in yet."""

    def __init__(self, db: Reading) -> None:
        self._db = db
        #: By case-folded id, each agent as its last entry in the spool shows it.
        self.spooled: dict[str, Agent] = {}
        for session, at in spool.latest(db.root).items():
            known = identity.resolve(db, session.agent_id)
            heard = self.heard(known, int(min(at, db.now))) or 0
            self.spooled[known.casefold()] = Agent(
                known, "live", "active", None, session.id, heard, 0, session.branch, session.worktree
            )

    @cached_property
    def crashed(self) -> set[str]:
        return servers.crashed_agents(self._db) - self.spooled.keys()

    def heard(self, agent_id: str, stored: int | None) -> int | None:
        agent = self.spooled.get(agent_id.casefold())
        return max(agent.last_heartbeat, stored or 0) if agent else stored

    def state(self, agent_id: str, stored: int | None) -> State:
        crashed = set() if agent_id == self._db.actor.id else self.crashed
        return state(agent_id, self.heard(agent_id, stored), self._db.now, crashed)


def state_of(db: Reading, agent_id: str) -> State:
    known = identity.resolve(db, agent_id)
    heard = db.execute(select(_row.last_heartbeat).where(_row.agent_id == known)).scalar()
    return Pulses(db).state(known, heard)


def agents(db: Reading, *, within: int | None = None) -> list[Agent]:
    """Agents by their latest heartbeat, or only those heard `within` so many seconds."""
    pulses, earliest = Pulses(db), 0 if within is None else int(db.now) - within
    lately = _row.last_heartbeat >= earliest
    if unstored := dict(pulses.spooled):
        lately |= _row.agent_id.in_([agent.id for agent in unstored.values()])
    found = []
    for row in db.execute(select(agent_presence).where(lately)):
        unstored.pop(row.agent_id.casefold(), None)
        found.append(
            Agent(
                id=row.agent_id,
                state=pulses.state(row.agent_id, row.last_heartbeat),
                status=row.status,
                focus=row.current_focus,
                session_id=row.session_id,
                last_heartbeat=pulses.heard(row.agent_id, row.last_heartbeat) or 0,
                heartbeat_seq=row.heartbeat_seq,
                branch=row.branch,
                worktree=row.worktree,
            )
        )
    found += (replace(agent, state=pulses.state(agent.id, None)) for agent in unstored.values())
    heard = (agent for agent in found if agent.last_heartbeat >= earliest)
    return sorted(heard, key=lambda agent: (-agent.last_heartbeat, agent.id))


def count_live(db: Reading) -> int:
    if spool.waiting(db.root):
        return len(agents(db, within=LIVE_SECONDS))
    return db.count(agent_presence, _row.last_heartbeat >= int(db.now) - LIVE_SECONDS)


def _forget_the_long_gone(db: Writing) -> None:
    """Every connection may bring a new generated id, so old ones that hold nothing are dropped."""
    holders = select(file_claims.c.agent_id).where(file_claims.c.released_at.is_(None))
    gone = (_row.last_heartbeat < db.now - _FORGET_AFTER) & (_row.name != _row.agent_id)
    gone &= _row.agent_id.not_in(holders)
    for table in (agent_servers, news):
        db.execute(table.delete().where(table.c.agent_id.in_(select(_row.agent_id).where(gone))))
    db.execute(agent_presence.delete().where(gone))
    servers.tidy(db)
