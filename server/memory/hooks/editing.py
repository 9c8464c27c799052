"""Claiming the files that an agent is about to edit, without its asking."""

from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import bindparam, select

from dokoro.models.tables.hosts import session_files
from dokoro.server.memory import identity, presence
from dokoro.server.memory.claims import listing, paths, releasing, taking
from dokoro.server.memory.claims.listing import Claim
from dokoro.server.memory.errors import Refused
from dokoro.server.memory.hooks import faults
from dokoro.server.memory.hooks.session import Session
from dokoro.server.memory.hooks.spool import Entry
from dokoro.server.memory.settings import Setting
from dokoro.server.memory.store.transactions import Reading, Writing

ON_CONFLICT = Setting(
    "edit_conflict",
    "warn",
    "What the edit hook does about a file that another live agent holds.",
    choices=("warn", "ask", "deny"),
)
LEASE = Setting("edit_lease", 900, "Seconds after its last edit for which a hook's claim on a file lasts.")

_INTENT = "editing it"
_RENEW_AFTER = 30

_EDITORS = select(session_files.c.session).where(session_files.c.path == bindparam("path"))
_INTEND = session_files.insert().prefix_with("OR IGNORE")

T = TypeVar("T", int, str)


@dataclass(frozen=True, slots=True)
class Verdict:
    #: The claims that are in each file's way.
    conflicts: dict[str, list[Claim]]
    #: `warn`, `ask` or `deny`.
    action: str
    #: The files that the session could claim, or hold for longer.
    claimable: list[str]


def judge(db: Reading, entry: Entry) -> Verdict:
    """A session never conflicts with itself, under whichever of its ids it holds a file."""
    session = entry.session.agent_id
    own_ids = identity.session_ids(db, session) | {entry.configured.casefold()}

    def is_own(claim: Claim) -> bool:
        # Two sessions that chose the same id are told apart by the claims of their hooks.
        if claim.automatic:
            return claim.session_id == session
        return claim.agent_id.casefold() in own_ids or claim.session_id == entry.session.id

    conflicts, claimable, must_stop = {}, [], False
    for one in taking.judge(db, entry.paths):
        standing = [claim for claim in (*one.others, one.own) if claim and not claim.lapsed]
        if foreign := [claim for claim in standing if not is_own(claim)]:
            conflicts[one.path] = foreign
            # A crashed holder is worth a word, but its work cannot be disturbed.
            must_stop |= any(claim.holder != "crashed" for claim in foreign)
        elif standing and _only_a_namesake_edited(db, session, one.path):
            conflicts[one.path] = standing  # either of them may have made the claim, so it only warns
        elif one.status != "conflict" and not (one.own and _lasts(db, one.own)):
            claimable.append(one.path)
    return Verdict(conflicts, _value(db, ON_CONFLICT) if must_stop else "warn", claimable)


def claim(db: Writing, entry: Entry, *, is_new: bool) -> Verdict:
    """Claim the files that are free, unless the edit is denied, and record the collisions."""
    session, verdict = entry.session.agent_id, judge(db, entry)
    for path, claims in verdict.conflicts.items() if is_new else ():
        taking.wait_for(db, taking.Outcome(path, "conflict", tuple(claims)))
    if verdict.action == "deny":
        return verdict
    if verdict.action == "warn" and is_new:
        db.execute(_INTEND, [{"session": session, "path": path, "done": False} for path in entry.paths])
    held = {one.key: one for one in listing.open_claims(db, agent_id=db.actor.id)}
    for path in verdict.claimable:
        # A claim that the agent made itself keeps its own words.
        is_explicit = (own := held.pop(paths.key(path), None)) and not own.automatic
        taking.claim(
            db,
            [path],
            intent=None if is_explicit else presence.focus(db) or _INTENT,
            session_id=None if is_explicit else session,
            ttl_seconds=_lease(db),
            automatic=True,
        )
    releasing.end(db, [one for one in held.values() if one.expired and _made_by(one, entry.session)])
    return verdict


def note_result(db: Writing, entry: Entry) -> None:
    """Keep the files of an edit that worked, and forget those that were only ever tried."""
    for path in entry.paths:
        row = {"session": entry.session.agent_id, "path": path}
        db.execute(session_files.delete().filter_by(**row, done=False))
        if entry.outcome == "success":
            db.execute(_INTEND, row | {"done": True})


def release(db: Writing, session: Session) -> None:
    """End the claims that this session's hooks made. Those that the agent made itself run their course."""
    held = listing.open_claims(db, agent_id=db.actor.id)
    releasing.end(db, [one for one in held if _made_by(one, session)])


def _only_a_namesake_edited(db: Reading, session: str, path: str) -> bool:
    editors = set(db.execute(_EDITORS, {"path": path}).scalars())
    return bool(editors) and session not in editors and bool(editors & {*identity.namesakes(db, session)})


def _made_by(claim: Claim, session: Session) -> bool:
    return claim.automatic and claim.session_id == session.agent_id


def _lasts(db: Reading, own: Claim) -> bool:
    """Whether renewing it would gain next to nothing, or even shorten it."""
    return own.expires_in > max(0, _lease(db) - _RENEW_AFTER)


def _lease(db: Reading) -> int:
    return min(max(1, _value(db, LEASE)), taking.MAX_LEASE)


def _value(db: Reading, setting: Setting[T]) -> T:
    """A mistyped setting must not silence the warning."""
    try:
        return setting.get(db.root)
    except Refused as error:
        faults.log(db.root, setting.name, error)
        return setting.default
