"""What a hook leaves for another process of the same session: the server, or the next hook.

No host tells a server, in a documented way, which session a call comes from. But each runs a hook just
before the call, and that hook knows. So it announces the call, and the server looks the call up.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dokoro.server.memory.hooks import spool
from dokoro.server.memory.hooks.session import Session, digest

_CALLS = ".dokoro/run/calls"
_NOTES = ".dokoro/run/notes"

_FRESH_SECONDS = 30
_APPROVAL_SECONDS = 600  # the hook runs before the user is asked to allow the call
_KEPT_SECONDS = 86_400


class Origin(NamedTuple):
    """What a server knows of where a call comes from. Any of it may be missing."""

    host: str | None
    call_id: str | None
    #: The session that it believes it is serving.
    session_id: str | None


def leave(store: Path, key: str, value: object) -> None:
    spool.drop(store, f"{_NOTES}/{key}", value)


def collect(store: Path, key: str) -> Any:
    """The note's value, once. None if there is none."""
    path = store / _NOTES / key
    with suppress(OSError, ValueError):
        data = path.read_bytes()
        path.unlink()
        return json.loads(data)
    return None


def announce(store: Path, session: Session, tool: str, arguments: object, call_id: str | None) -> None:
    spool.drop(store, _announcement(session, tool, arguments, call_id), [session, call_id, os.getppid()])


def withdraw(store: Path, session: Session, tool: str, arguments: object, call_id: str | None) -> None:
    """After the call: the announcement is still there if the call went to another server."""
    with suppress(OSError):
        (store / _announcement(session, tool, arguments, call_id)).unlink()


def announcer(store: Path, tool: str, arguments: object, origin: Origin) -> Session | None:
    """The session that announced this very call. Each announcement serves once."""
    names = spool.names_in(store, _CALLS)
    wanted = digest(tool, arguments) if names else ""
    candidates = []
    for path in (store / _CALLS / name for name in names if name.startswith(wanted)):
        with suppress(OSError, ValueError, TypeError):
            fields, call_id, parent = json.loads(path.read_bytes())
            session, age = Session(*fields), time.time() - path.stat().st_mtime
            other_call = origin.call_id and call_id and origin.call_id != call_id
            if age < _APPROVAL_SECONDS and origin.host in (None, session.host) and not other_call:
                # For two sessions that make the same call at once: whose host started us, whom we
                # served last, and who came first.
                rank = (parent == os.getppid(), session.id == origin.session_id, age < _FRESH_SECONDS, age)
                candidates.append((rank, path, session))
    for _, path, session in sorted(candidates, reverse=True):
        with suppress(OSError):
            path.unlink()
            return session
    return None


def tidy(store: Path) -> None:
    """Remove what was left for a call that never came."""
    for folder in (_CALLS, _NOTES):
        for path in (store / folder / name for name in spool.names_in(store, folder)):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                    path.unlink()


def _announcement(session: Session, tool: str, arguments: object, call_id: str | None) -> str:
    return f"{_CALLS}/{digest(tool, arguments)}.{digest(session.id, call_id)}"
