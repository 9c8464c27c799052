"""Telling a running server from one that crashed or left cleanly.

Each server holds an OS lock on a file of its own, and removes the file when it exits cleanly. A file
whose lock is free is therefore a crash. Process ids are reused and mean nothing across containers.
"""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal

from sqlalchemy import ColumnElement, bindparam, exists, select
from sqlalchemy.dialects.sqlite import insert

from dokoro.models.tables.coordination import agent_servers
from dokoro.server.memory.store import locks
from dokoro.server.memory.store.transactions import Reading, Writing

Fate = Literal["running", "crashed", "gone"]

_row = agent_servers.c
_ATTACH = insert(agent_servers).on_conflict_do_nothing()
_ALL = select(agent_servers)
_OF_AGENT = select(_row.server_id).where(_row.agent_id == bindparam("agent"))

# The lock files of this process, open for as long as it serves.
_held: dict[str, IO[bytes]] = {}


def new_id() -> str:
    return os.urandom(6).hex()


def fate(store: Path, server_id: str) -> Fate:
    held = locks.is_held(_lock_path(store, server_id))
    return "gone" if held is None else "running" if held else "crashed"


def crashed_agents(db: Reading) -> set[str]:
    """The case-folded ids of agents whose servers all died without a clean exit."""
    servers: dict[str, list[str]] = defaultdict(list)
    for row in db.execute(_ALL):
        servers[row.agent_id.casefold()].append(row.server_id)
    return {agent for agent, ids in servers.items() if all(fate(db.root, one) == "crashed" for one in ids)}


def is_running(db: Reading, agent_id: str) -> bool:
    """Whether any server of this agent is running."""
    return any(
        fate(db.root, one) == "running" for one in db.execute(_OF_AGENT, {"agent": agent_id}).scalars()
    )


def is_attached(agent_id: ColumnElement[Any]) -> ColumnElement[bool]:
    """In SQL: whether the agent in this column speaks through the server in the parameter `server`."""
    return exists().where(_row.agent_id == agent_id, _row.server_id == bindparam("server"))


def attach(db: Writing) -> None:
    """Note which server the actor speaks through. A sign of life clears its earlier crashes."""
    agent, server_id = db.actor.id, db.actor.server_id
    if server_id:
        _hold(db.root, server_id)
        if not db.execute(_ATTACH, {"agent_id": agent, "server_id": server_id}).rowcount:
            return
    for other in db.execute(_OF_AGENT, {"agent": agent}).scalars().all():
        if other != server_id and fate(db.root, other) != "running":
            db.execute(agent_servers.delete().where(_row.agent_id == agent, _row.server_id == other))


def tidy(db: Writing) -> None:
    """Drop the rows of servers that left cleanly, and the files of dead ones that no agent refers to."""
    fates = {(row.agent_id, row.server_id): fate(db.root, row.server_id) for row in db.execute(_ALL)}
    # One clean exit clears an agent, so its crashed servers must go with it.
    cleared = {agent for (agent, _), found in fates.items() if found == "gone"}
    for (agent, server_id), found in fates.items():
        if agent in cleared and found != "running":
            db.execute(agent_servers.delete().where(_row.agent_id == agent, _row.server_id == server_id))
    known = {server_id for _, server_id in fates}
    for path in _lock_path(db.root, "").parent.glob("*.server"):
        if path.stem not in known and fate(db.root, path.stem) == "crashed":
            path.unlink(missing_ok=True)


def leave(store: Path, server_id: str) -> None:
    """Exit cleanly. This needs no transaction, so it works while the store is locked."""
    if handle := _held.pop(server_id, None):
        path = _lock_path(store, server_id)
        # Removed before it is unlocked, so that it never looks crashed. Windows allows only the reverse.
        with suppress(OSError):
            path.unlink()
        handle.close()
        with suppress(OSError):
            path.unlink()


def let_go(server_id: str) -> None:
    """Free the lock and leave its file, as a process does that dies."""
    if handle := _held.pop(server_id, None):
        handle.close()


def _hold(store: Path, server_id: str) -> None:
    if server_id in _held and os.path.exists(_held[server_id].name):
        return
    let_go(server_id)
    if handle := locks.acquire(_lock_path(store, server_id)):
        _held[server_id] = handle


def _lock_path(store: Path, server_id: str) -> Path:
    return store / ".dokoro" / "run" / f"{server_id}.server"
