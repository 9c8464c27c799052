"""A session's start and end."""

from collections.abc import Iterable

from sqlalchemy import bindparam, func, literal_column, select

from dokoro.models.tables.history import events
from dokoro.models.tables.hosts import host_sessions, session_files, session_names
from dokoro.server.memory import identity, presence
from dokoro.server.memory.hooks import editing, notes
from dokoro.server.memory.hooks.session import Session
from dokoro.server.memory.store.transactions import Reading, Writing
from dokoro.server.memory.text import one_line, plural
from dokoro.server.memory.times import DAY

_FORGET_AFTER = 30 * DAY
_FILES_NAMED = 20
_STEPS_NAMED = 10
_WORK = ("plan.created", "plan.ticked", "plan.unticked", "plan.blocked")

_row, _event = host_sessions.c, events.c
_AFTER_EVENT = select(_row.after_event).where(_row.session == bindparam("session"))


def is_open(db: Reading, session: Session) -> bool:
    return db.execute(_AFTER_EVENT, {"session": session.agent_id}).first() is not None


def start(db: Writing, session: Session) -> None:
    """Open the session, if this is the first that we hear of it since it last ended."""
    if is_open(db, session):
        return
    _forget_the_unended(db)
    last_event = db.execute(select(func.coalesce(func.max(_event.id), 0))).scalar_one()
    row = {"session": session.agent_id, "started_at": int(db.now), "after_event": last_event}
    db.execute(host_sessions.insert(), row)
    presence.describe(db, status="active", session_id=session.id)
    db.record("session.started", session.id, f"started a session in {session.host}")


def end(db: Writing, session: Session) -> None:
    """Release what its hooks claimed, and leave a summary of its work if it left none."""
    from dokoro.server.memory import summaries

    editing.release(db, session)
    if text := _unreported_work(db, session):
        summaries.add(db, session.id, session.host, text)
    for table in (host_sessions, session_files, session_names):
        db.execute(table.delete().filter_by(session=session.agent_id))
    presence.describe(db, status="away")
    db.record("session.ended", session.id, "ended its session")


def _unreported_work(db: Reading, session: Session) -> str:
    after = db.execute(_AFTER_EVENT, {"session": session.agent_id}).scalar_one()
    ids = {db.actor.id} | identity.session_ids(db, session.agent_id) | identity.own_ids(db)
    query = select(_event.kind, _event.message).where(_event.id > after, _event.agent_id.in_(ids))
    done = db.execute(query.where(_event.kind.in_([*_WORK, "summary.added"])).order_by(_event.id)).all()
    if any(event.kind == "summary.added" for event in done):
        return ""
    files = select(session_files).filter_by(session=session.agent_id).order_by(literal_column("rowid"))
    rows = db.execute(files).all()
    where = f" on branch {session.branch}" if session.branch else ""
    sentences = []
    # No hook follows an edit that the user declines, so one without a result may never have been made.
    for verb, is_done in (("Edited", True), ("Set out to edit", False)):
        if paths := [row.path for row in rows if row.done == is_done]:
            named = _some(paths, _FILES_NAMED, ", ")
            sentences.append(f"{verb} {plural(len(paths), 'file')}{where}: {named}.")
    if done:
        steps = _some((event.message for event in done), _STEPS_NAMED, "; ")
        sentences.append(f"{steps[0].upper()}{steps[1:]}.")
    return " ".join([*sentences, "(Recorded by dokoro: the agent left no summary.)"]) if sentences else ""


def _some(items: Iterable[str], most: int, separator: str) -> str:
    distinct = list(dict.fromkeys(items))
    named = separator.join(one_line(item) for item in distinct[:most])
    return named if len(distinct) <= most else f"{named} and {len(distinct) - most} more"


def _forget_the_unended(db: Writing) -> None:
    """A host that is killed reports no end, and some never do."""
    notes.tidy(db.root)
    old = _row.started_at < db.now - _FORGET_AFTER
    for table in (session_files, session_names):
        db.execute(table.delete().where(table.c.session.in_(select(_row.session).where(old))))
    db.execute(host_sessions.delete().where(old))
